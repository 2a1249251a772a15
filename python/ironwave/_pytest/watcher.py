"""Gets a process's findings from `ironwave watch`, which reads and words them."""

import ctypes
import json
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from .. import program

_LIBRARIES = (b"libamdhip64.so", b"libironwave_cl", b"libironwave_hip")


@dataclass
class Finding:
    kind: str
    is_error: bool
    kernels: list[str]
    text: str


@dataclass
class News:
    findings: list[Finding] = field(default_factory=list)
    # Why the test cannot be judged.
    causes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_worked: bool = False


class Watcher:
    def __init__(self, options: list[str]) -> None:
        # It outlives an interrupt or a crash, to show what was found until then.
        self._process = subprocess.Popen(
            [program(), "watch", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._owner = os.getpid()
        self._end_test: list[Callable[[], object]] = []
        greeting = self._read()
        if not greeting:
            self._process.communicate()
            raise pytest.UsageError("Ironwave cannot start, for the reason above")
        self.environment: dict[str, str] = dict(greeting["environment"])
        self.startup: dict[str, str] = dict(greeting["startup"])
        self.targets: list[str] = greeting["targets"]
        self.kinds: list[str] = greeting["kinds"]

    def close(self) -> None:
        if os.getpid() == self._owner:
            self._process.communicate(b"end\n")

    def _read(self) -> Any:
        assert self._process.stdout
        return json.loads(self._process.stdout.readline() or "null")

    def news(self, *, ends_test: bool) -> News:
        """What has happened since the last call. At a test's end, its queued work runs first."""
        assert self._process.stdin
        news = News()
        while True:
            for end_test in self._end_test if ends_test else []:
                end_test()
            os.write(self._process.stdin.fileno(), b"\n")
            answer = self._read()
            for it in answer["findings"]:
                kernels = [side["kernel"] for side in it["sides"] if side["kernel"]]
                is_error = it["severity"] == "error"
                news.findings.append(Finding(it["kind"], is_error, kernels, it["text"]))
            news.causes += answer["causes"]
            news.notes += answer["notes"]
            news.has_worked |= answer["has_worked"]
            known = len(self._end_test)
            if answer["has_opened"]:
                self._end_test = _find_end_test()
            if len(self._end_test) == known:
                return news


def _find_end_test() -> list[Callable[[], object]]:
    """The function of each of Ironwave's libraries that the process has loaded."""
    lines = Path("/proc/self/maps").read_bytes().splitlines()
    paths = {line.split(maxsplit=5)[-1] for line in lines}
    functions: list[Callable[[], object]] = []
    for path in sorted(paths):
        name = os.path.basename(path)
        if name.startswith(_LIBRARIES):
            library = ctypes.CDLL(os.fsdecode(path), os.RTLD_NOLOAD)
            functions += filter(None, [getattr(library, "ironwave_end_test", None)])
    return functions
