"""Calls to Ironwave's HIP library."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_float, c_int, c_void_p
from functools import cache


@cache
def library() -> ctypes.CDLL:
    hip = ctypes.CDLL("libamdhip64.so")
    hip.hipGetErrorString.restype = c_char_p
    return hip


def is_checked() -> bool:
    """Whether `ironwave check` or the pytest plug-in takes this process's findings."""
    return bool(os.environ.get("IRONWAVE_JOURNAL"))


def call(name: str, *args: object) -> None:
    """Raises the error as PyTorch words it."""
    if status := getattr(library(), name)(*args):
        library().hipGetLastError()
        raise RuntimeError(f"HIP error: {library().hipGetErrorString(status).decode()} ({name})")


def number(name: str) -> int:
    """What a function with no other parameter writes to its `int *`."""
    value = c_int()
    call(name, byref(value))
    return value.value


@contextmanager
def on_device(index: int) -> Iterator[None]:
    before = number("hipGetDevice")
    call("hipSetDevice", index)
    try:
        yield
    finally:
        call("hipSetDevice", before)


class Timestamp:
    """The virtual time at which the current device has done the work that it has now."""

    def __init__(self) -> None:
        self._event, self._destroy = c_void_p(), library().hipEventDestroy
        call("hipEventCreate", byref(self._event))
        call("hipEventRecord", self._event, None)
        call("hipEventSynchronize", self._event)

    def __del__(self) -> None:
        if self._event:
            self._destroy(self._event)

    def milliseconds_to(self, later: "Timestamp") -> float:
        """It is never 0, since benchmarks divide by it, though work on the CPU takes no time."""
        time = c_float()
        call("hipEventElapsedTime", byref(time), self._event, later._event)
        return time.value or 0.001
