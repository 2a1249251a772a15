"""RCCL's collectives between the two devices of one process, against NumPy."""

import ctypes
import os

import numpy as np
from numpy.testing import assert_array_equal

import cases

# RCCL's threads find each other through sockets, which need not leave this machine.
os.environ["NCCL_SOCKET_IFNAME"] = "lo"

FLOAT, SUM = 7, 0
hip, rccl = ctypes.CDLL("libamdhip64.so"), ctypes.CDLL("librccl.so.1")


def check(status: int) -> None:
    assert status == 0, f"a call gave {status}"


def all_reduce() -> None:
    rows = np.random.default_rng(1).integers(0, 999, (2, 1 << 14)).astype(np.float32)
    count, size = ctypes.c_size_t(rows[0].size), ctypes.c_size_t(rows[0].nbytes)
    communicators = (ctypes.c_void_p * 2)()
    check(rccl.ncclCommInitAll(communicators, 2, None))
    pointers = [ctypes.c_void_p(), ctypes.c_void_p()]
    for device, pointer in enumerate(pointers):
        check(hip.hipSetDevice(device))
        check(hip.hipMalloc(ctypes.byref(pointer), size))
        check(hip.hipMemcpyHtoD(pointer, rows[device].ctypes, size))
    check(rccl.ncclGroupStart())
    for pointer, handle in zip(pointers, map(ctypes.c_void_p, communicators)):
        check(rccl.ncclAllReduce(pointer, pointer, count, FLOAT, SUM, handle, None))
    check(rccl.ncclGroupEnd())
    for device, pointer in enumerate(pointers):
        result = np.zeros_like(rows[0])
        check(hip.hipSetDevice(device))
        check(hip.hipMemcpyDtoH(result.ctypes, pointer, size))
        assert_array_equal(result, rows.sum(0))


cases.run(all_reduce)
