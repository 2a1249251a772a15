"""Adapts PyTorch and Triton as they are imported. `ironwave.pth` starts this under `ironwave run`."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each module, with the one of ours whose `adapt` takes it.
_ADAPTERS = {
    "torch": "._torch",
    "triton.backends.amd.driver": "._triton",
    "triton.compiler.compiler": "._triton_cache",
    "triton.testing": "._bench",
}


_OLDEST = {"torch": (2, 6), "triton": (3, 2)}


@cache
def _is_supported(package: str) -> bool:
    version, oldest = sys.modules[package].__version__, _OLDEST[package]
    if tuple(map(int, version.split(".")[:2])) >= oldest:
        return True
    wanted = f"{package} {oldest[0]}.{oldest[1]} or later"
    print(f"ironwave: `cuda` tensors need {wanted}, and this is {version}", file=sys.stderr)
    return False


class _Finder:
    """Leaves the search to the other finders, and adapts a module once it has run."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _ADAPTERS:
            return None
        others = (it for it in sys.meta_path if not isinstance(it, _Finder))
        spec = next(filter(None, (it.find_spec(name, path, target) for it in others)), None)
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_adapt(module: ModuleType) -> None:
                run(module)
                # One loader may serve many modules.
                if module.__name__ == name and _is_supported(name.partition(".")[0]):
                    import_module(_ADAPTERS[name], __package__).adapt(module)

            spec.loader.exec_module = run_and_adapt  # type: ignore[method-assign]
        return spec


def install() -> None:
    """Puts the finder first. It may be called again."""
    is_simulated = os.environ.get("IRONWAVE_BACKEND") == "sim"
    is_wanted = os.environ.get("IRONWAVE_TORCH", "").strip().lower() != "off"
    if is_simulated and is_wanted:
        sys.meta_path[:] = [_Finder(), *(it for it in sys.meta_path if not isinstance(it, _Finder))]
