"""Triton's compiler and its launcher, against NumPy."""

import ctypes
import os
from collections.abc import Callable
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

TARGET = os.environ["IRONWAVE_TARGET"]
FLOATS = [tl.float16, tl.bfloat16, tl.float32]
if TARGET.startswith(("gfx942", "gfx9-4")):
    FLOATS += [tl.float8e4b8, tl.float8e5b16]
elif TARGET.startswith(("gfx950", "gfx12")):
    FLOATS += [tl.float8e4nv, tl.float8e5]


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


def launch(kernel: Any, groups: int, arrays: list[NDArray[Any]], **constants: object) -> None:
    """Runs `kernel` on copies of `arrays`, and copies them back."""
    tensors = [Tensor(array) for array in arrays]
    kernel[(groups,)](*tensors, **constants)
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
def product_rows(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, N: tl.constexpr, TYPE: tl.constexpr
) -> None:
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    columns, step = tl.arange(0, N)[None, :], tl.arange(0, 64)
    total = tl.zeros((32, N), c.dtype.element_ty)
    for k in range(0, N, 64):
        left = tl.load(a + rows * N + k + step[None, :]).to(TYPE)
        right = tl.load(b + (k + step[:, None]) * N + columns).to(TYPE)
        total = tl.dot(left, right, total, input_precision="ieee", out_dtype=total.dtype)
    tl.store(c + rows * N + columns, total)


@triton.jit
def attend(q: tl.tensor, k: tl.tensor, v: tl.tensor, N: tl.constexpr, TYPE: tl.constexpr) -> None:
    """Replaces 32 queries by their attention, taking 32 keys at a time."""
    tile = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    own = q + tl.program_id(0) * 1024 + tile
    queries, total = tl.load(own).to(TYPE), tl.zeros((32, 32), tl.float32)
    most, weight = tl.full((32,), -float("inf"), tl.float32), tl.zeros((32,), tl.float32)
    for first in range(0, N * 32, 1024):
        keys, values = tl.load(k + first + tile).to(TYPE), tl.load(v + first + tile).to(TYPE)
        scores = tl.dot(queries, tl.trans(keys), input_precision="ieee")
        new_most = tl.maximum(most, tl.max(scores, 1))
        powers, scale = tl.exp2(scores - new_most[:, None]), tl.exp2(most - new_most)
        total = tl.dot(powers.to(TYPE), values, total * scale[:, None], input_precision="ieee")
        most, weight = new_most, weight * scale + tl.sum(powers, 1)
    tl.store(own, total / weight[:, None])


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


def product(kind: tl.dtype) -> None:
    """Every type holds these factors exactly."""
    a, b = random.integers(-8, 8, (2, 128, 128)).astype(np.float32)
    c = np.zeros((128, 128), {"int8": np.int32, "fp64": np.float64}.get(kind.name, np.float32))
    launch(product_rows, 4, [a, b, c], N=128, TYPE=kind)
    # RDNA 3's WMMA is not exact even for whole numbers. A lost term would be 1 or more.
    is_exact = not (TARGET.startswith("gfx11") and kind.name in ("fp16", "bf16"))
    assert_allclose(c, a @ b, rtol=0, atol=0 if is_exact else 1e-3)


def attention(kind: tl.dtype) -> None:
    """Scores are whole numbers within 8 of each other, so every type holds their powers of two."""
    q = random.permuted(np.tile(np.arange(32) < 4, (96, 1)), axis=1).astype(np.float32)
    k = random.integers(-1, 2, (96, 32)).astype(np.float32)
    v = random.integers(-8, 8, (96, 32)).astype(np.float32)
    powers = np.exp2(q @ k.T)
    launch(attend, 3, [q, k, v], N=96, TYPE=kind)
    assert_allclose(q, powers @ v / powers.sum(1, keepdims=True), atol=1e-5)


def typed(case: Callable[[tl.dtype], None], kind: tl.dtype) -> Callable[[], None]:
    def run() -> None:
        case(kind)

    run.__name__ = f"{case.__name__}_of_{kind}"
    return run


def scan_and_atomic_sum() -> None:
    x, total = random.integers(0, 99, (6, 1024)).astype(np.float32), np.zeros(1, np.float32)
    expected = x.cumsum(1)
    launch(scan_rows, 6, [x, total], WIDTH=1024)
    assert_allclose(x, expected, rtol=0)
    assert total[0] == expected[:, -1].sum()


triton.runtime.driver.set_active(Driver())
cases.run(
    softmax,
    scan_and_atomic_sum,
    *(typed(product, kind) for kind in [*FLOATS, tl.float64, tl.int8]),
    *(typed(attention, kind) for kind in FLOATS),
)
