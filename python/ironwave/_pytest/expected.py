"""The marker `ironwave_expect`."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import pytest

from .watcher import Finding

MARKER = "ironwave_expect"


@dataclass
class Expected:
    kind: str
    kernel: str | None
    is_met: bool = False

    def __str__(self) -> str:
        return f"`{self.kind}`" + (f" in kernel `{self.kernel}`" if self.kernel else "")

    def take(self, finding: Finding) -> bool:
        kernel = self.kernel
        is_in_kernel = not kernel or any(fnmatchcase(it, kernel) for it in finding.kernels)
        is_match = finding.kind == self.kind and is_in_kernel
        self.is_met |= is_match
        return is_match


def expected(item: pytest.Item, kinds: list[str], target: str) -> list[Expected]:
    """What the markers of `item` ask for on `target`. A wrong marker raises `ValueError`."""
    result = []
    for marker in item.iter_markers(MARKER):
        if unknown := marker.kwargs.keys() - {"kernel", "targets", "reason"}:
            raise ValueError(f"{MARKER} has no option `{min(unknown)}`")
        if not marker.args or any(kind not in kinds for kind in marker.args):
            raise ValueError(f"{MARKER} takes some of {', '.join(kinds)}, and got {marker.args}")
        targets = marker.kwargs.get("targets") or "*"
        patterns = targets.split(",") if isinstance(targets, str) else targets
        if any(fnmatchcase(target.partition(":")[0], it.strip()) for it in patterns):
            result += [Expected(kind, marker.kwargs.get("kernel")) for kind in marker.args]
    return result
