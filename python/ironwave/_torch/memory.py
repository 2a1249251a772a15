"""The twins of storages on the devices, and the copies to and from them around a launch.

The CPU's bytes are the true ones at all times but during a launch. Nothing here may run under the
mode, which would answer for the device.
"""

import ctypes
import os
import threading
import weakref
import zlib
from array import array
from ctypes import byref, c_size_t, c_void_p
from typing import Any

from .. import _hip

# A view with more ranges than this is checked as the one range that holds them.
_MAX_RANGES = 1 << 20

# The sizes and strides of a view in bytes, and its offset in its storage.
_View = tuple[tuple[tuple[int, int], ...], int]


class Twin:
    """Marks a storage as on a device, or as pinned. Its memory there is allocated on first use."""

    def __init__(self, index: int, is_pinned: bool = False) -> None:
        self.index, self.is_pinned = index, is_pinned
        # The storage's checksum, for as long as only kernels have written it. Uploading it then
        # would hide from the checks which bytes were never written.
        self.unwritten: int | None = None
        # The views whose addresses the program has taken, and may give to any kernel.
        self.escaped: set[_View] = set()
        self._pointer, self._size, self._process = c_void_p(), 0, 0
        self._free: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Twin, (self.index, self.is_pinned)

    def address(self, size: int) -> int:
        # A storage can grow, and a forked child has devices of its own.
        if (size, os.getpid()) != (self._size, self._process):
            if self._free:
                self._free()
            with _hip.on_device(self.index):
                _hip.call("hipMalloc", byref(self._pointer), c_size_t(size))
            if self._process:
                self.unwritten = None
            self._size, self._process = size, os.getpid()
            self._free = weakref.finalize(self, _free, self._pointer.value, self._process)
        return self._pointer.value or 0


def _free(address: int | None, process: int) -> None:
    if process == os.getpid():
        _hip.library().hipFree(c_void_p(address))


def storage_of(tensor: Any) -> Any:
    """A sparse tensor, or one inside `vmap`, has none."""
    try:
        return tensor.untyped_storage()
    except RuntimeError:
        return None


def twin_of(tensor: Any) -> Twin | None:
    return getattr(storage_of(tensor), "ironwave", None)


def index_of(tensor: Any) -> int | None:
    """Its device, or `None` for the CPU."""
    twin = twin_of(tensor)
    return twin.index if twin and not twin.is_pinned else None


def mark_unwritten(tensor: Any) -> None:
    twin = twin_of(tensor)
    if twin and _hip.is_checked():
        twin.unwritten = _checksum(tensor.untyped_storage())


def _checksum(storage: Any) -> int:
    size = storage.nbytes()
    return zlib.crc32((ctypes.c_char * size).from_address(storage.data_ptr())) if size else 0


def _view(tensor: Any) -> _View:
    """Joins the dimensions that leave no gap, and gives them from the innermost."""
    width = tensor.element_size()
    dimensions = [(width, 1)]
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        inner_size, inner_stride = dimensions[-1]
        if len(dimensions) == 1 and stride * width <= inner_size:
            dimensions[0] = (inner_size + stride * width * (size - 1), 1)
        elif stride * width == inner_size * inner_stride:
            dimensions[-1] = (inner_size * size, inner_stride)
        elif size > 1:
            dimensions.append((size, stride * width))
    return tuple(dimensions), tensor.storage_offset() * width


def _allow(address: int, view: _View) -> None:
    """Tells the checks that the launch may use the bytes of `view`."""
    ((length, _), *outer), offset = view
    starts = [address + offset]
    for size, stride in reversed(outer):
        if len(starts) * size > _MAX_RANGES:
            starts, length = starts[:1], length + sum((n - 1) * step for n, step in outer)
            break
        starts = [it for start in starts for it in range(start, start + size * stride, stride)]
    pairs = array("Q", [it for start in starts for it in (start, start + length)])
    _hip.library().ironwave_add_views(pairs.tobytes(), c_size_t(len(starts)))


_escaped: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
_lock = threading.RLock()
_thread = threading.local()
_faulty: set[int] = set()


def raise_fault() -> None:
    """Raises the error of a kernel that has failed. As on a GPU, its own launch does not."""
    for index in list(_faulty):
        with _hip.on_device(index):
            _hip.call("hipDeviceSynchronize")
        _faulty.discard(index)


def device_pointer(tensor: Any, twin: Twin, may_escape: bool) -> int:
    if not tensor.numel():
        return 0
    storage = tensor.untyped_storage()
    with _lock:
        if launch := getattr(_thread, "launch", None):
            launch.add(storage, {_view(tensor)})
        elif may_escape:
            twin.escaped.add(_view(tensor))
            _escaped[id(storage)] = storage
        offset: int = tensor.storage_offset() * tensor.element_size()
        return twin.address(storage.nbytes()) + offset


class Launch:
    """Uploads each storage as the launcher asks for an address in it, and downloads all at the end."""

    def __init__(self) -> None:
        self._storages: dict[int, Any] = {}

    def add(self, storage: Any, views: set[_View]) -> None:
        twin, size = storage.ironwave, storage.nbytes()
        address = twin.address(size)
        if _hip.is_checked():
            for view in views:
                _allow(address, view)
        if size and id(storage) not in self._storages:
            if twin.unwritten is None or twin.unwritten != _checksum(storage):
                twin.unwritten = None
                host = c_void_p(storage.data_ptr())
                _hip.call("hipMemcpyHtoD", c_void_p(address), host, c_size_t(size))
            self._storages[id(storage)] = storage

    def __enter__(self) -> None:
        raise_fault()
        _lock.acquire()
        self._outer, _thread.launch = getattr(_thread, "launch", None), self
        try:
            for storage in list(_escaped.values()):
                self.add(storage, storage.ironwave.escaped)
        except BaseException:
            self._leave()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            if _hip.library().hipDeviceSynchronize():
                _faulty.add(_hip.number("hipGetDevice"))
                return
            for storage in self._storages.values():
                twin, size = storage.ironwave, storage.nbytes()
                host, device = c_void_p(storage.data_ptr()), c_void_p(twin.address(size))
                _hip.call("hipMemcpyDtoH", host, device, c_size_t(size))
                if twin.unwritten is not None:
                    twin.unwritten = _checksum(storage)
        finally:
            self._leave()

    def _leave(self) -> None:
        _hip.library().ironwave_add_views(None, c_size_t(0))
        _thread.launch = self._outer
        _lock.release()
