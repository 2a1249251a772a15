"""The simulated devices, as `torch.cuda` describes them."""

import ctypes
import struct
from ctypes import byref, c_size_t
from functools import cache
from types import SimpleNamespace
from typing import Any

import torch

from .. import _hip
from . import memory

# PyTorch's name for each field of `hipDeviceProp_tR0600`, with its offset and format.
_PROPERTIES = {
    "name": (0, "256s"),
    "total_memory": (288, "Q"),
    "shared_memory_per_block": (296, "Q"),
    "warp_size": (308, "i"),
    "max_threads_per_block": (320, "i"),
    "major": (360, "i"),
    "minor": (364, "i"),
    "multi_processor_count": (388, "i"),
    "is_integrated": (396, "i"),
    "L2_cache_size": (616, "i"),
    "max_threads_per_multi_processor": (624, "i"),
    "shared_memory_per_multiprocessor": (640, "Q"),
    "regs_per_multiprocessor": (648, "i"),
    "gcnArchName": (1160, "256s"),
}
_PROPERTIES_SIZE = 1472


@cache
def device_count() -> int:
    count = ctypes.c_int()
    return 0 if _hip.library().hipGetDeviceCount(byref(count)) else count.value


def current_device() -> int:
    return _hip.number("hipGetDevice")


def index(device: Any) -> int:
    """The index of a device in any form that PyTorch takes."""
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if device.type != "cuda":
            raise ValueError(f"Expected a cuda device, but got: {device}")
        device = device.index
    if device is None:
        return current_device()
    if not 0 <= device < device_count():
        raise RuntimeError(f"HIP error: invalid device ordinal {device}")
    return int(device)


def _is_no_device(device: Any) -> bool:
    return device < 0 if isinstance(device, int) else str(device) == "cpu"


def set_device(device: Any) -> None:
    if not _is_no_device(device):
        _hip.call("hipSetDevice", index(device))


class Device:
    """Makes a device the current one for a block."""

    def __init__(self, device: Any) -> None:
        self.idx = -1 if _is_no_device(device) else index(device)
        self._outer: list[int] = []

    def __enter__(self) -> None:
        self._outer.append(current_device())
        set_device(self.idx)

    def __exit__(self, *_: object) -> None:
        set_device(self._outer.pop())


def synchronize(device: Any = None) -> None:
    memory.raise_fault()
    with _hip.on_device(index(device)):
        _hip.call("hipDeviceSynchronize")


@cache
def _properties(index: int) -> SimpleNamespace:
    data = ctypes.create_string_buffer(_PROPERTIES_SIZE)
    _hip.call("hipGetDevicePropertiesR0600", data, index)
    fields = {}
    for name, (offset, layout) in _PROPERTIES.items():
        (value,) = struct.unpack_from(layout, data, offset)
        fields[name] = value.partition(b"\0")[0].decode() if isinstance(value, bytes) else value
    return SimpleNamespace(**fields)


def get_device_properties(device: Any = None) -> SimpleNamespace:
    return _properties(index(device))


def get_device_capability(device: Any = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor


def mem_get_info(device: Any = None) -> tuple[int, int]:
    free, total = c_size_t(), c_size_t()
    with _hip.on_device(index(device)):
        _hip.call("hipMemGetInfo", byref(free), byref(total))
    return free.value, total.value
