"""Triton's compiler and its launcher, against NumPy."""

import ctypes
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.testing import assert_allclose
from numpy.typing import NDArray
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

import cases

hip = ctypes.CDLL("libamdhip64.so")
random = np.random.default_rng(1)


def call(name: str, *args: object) -> None:
    status = getattr(hip, name)(*args)
    assert status == 0, f"{name} gave {status}"


class Driver(HIPDriver):
    """Triton asks PyTorch for the current device and stream. These are the defaults."""

    def __init__(self) -> None:
        self.utils, self.launcher_cls = HIPUtils(), HIPLauncher
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda _: 0


class Tensor:
    """A copy of an array on the device, with as much of a PyTorch tensor as Triton uses."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array, self.dtype, self.pointer = array, array.dtype, ctypes.c_void_p()
        call("hipMalloc", ctypes.byref(self.pointer), ctypes.c_size_t(array.nbytes))
        call("hipMemcpyHtoD", self.pointer, array.ctypes, ctypes.c_size_t(array.nbytes))

    def data_ptr(self) -> int:
        return self.pointer.value or 0

    def copy_back(self) -> None:
        call("hipMemcpyDtoH", self.array.ctypes, self.pointer, ctypes.c_size_t(self.array.nbytes))


def launch(kernel: Any, groups: int, arrays: list[NDArray[Any]], **sizes: int) -> None:
    """Runs `kernel` on copies of `arrays`, and copies them back."""
    tensors = [Tensor(array) for array in arrays]
    kernel[(groups,)](*tensors, **sizes)
    for tensor in tensors:
        tensor.copy_back()


@triton.jit
def softmax_rows(x: tl.tensor, WIDTH: tl.constexpr, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    row = x + tl.program_id(0) * WIDTH + columns
    values = tl.load(row, mask=columns < WIDTH, other=-float("inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(row, powers / tl.sum(powers), mask=columns < WIDTH)


@triton.jit
def product(a: tl.tensor, b: tl.tensor, c: tl.tensor, N: tl.constexpr) -> None:
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    columns, step = tl.arange(0, N)[None, :], tl.arange(0, 32)
    total = tl.zeros((32, N), tl.float32)
    for k in range(0, N, 32):
        left = tl.load(a + rows * N + k + step[None, :])
        total = tl.dot(left, tl.load(b + (k + step[:, None]) * N + columns), total)
    tl.store(c + rows * N + columns, total)


@triton.jit
def scan_rows(x: tl.tensor, total: tl.tensor, WIDTH: tl.constexpr) -> None:
    row = x + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    values = tl.load(row)
    tl.store(row, tl.cumsum(values))
    tl.atomic_add(total, tl.sum(values))


def softmax() -> None:
    x = random.standard_normal((8, 300), np.float32)
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    launch(softmax_rows, 8, [x], WIDTH=300, BLOCK=512)
    assert_allclose(x, expected, rtol=1e-5)


def half_matrix_product() -> None:
    a, b = random.integers(-8, 8, (2, 128, 128)).astype(np.float16)
    c = np.zeros((128, 128), np.float32)
    launch(product, 4, [a, b, c], N=128)
    assert_allclose(c, a.astype(np.float32) @ b.astype(np.float32), rtol=0)


def scan_and_atomic_sum() -> None:
    x, total = random.integers(0, 99, (6, 1024)).astype(np.float32), np.zeros(1, np.float32)
    expected = x.cumsum(1)
    launch(scan_rows, 6, [x, total], WIDTH=1024)
    assert_allclose(x, expected, rtol=0)
    assert total[0] == expected[:, -1].sum()


triton.runtime.driver.set_active(Driver())
cases.run(softmax, half_matrix_product, scan_and_atomic_sum)
