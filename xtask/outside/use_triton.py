"""Triton's compiler makes code objects, and HIP's module calls run them."""

import ctypes
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.testing import assert_allclose
from numpy.typing import NDArray
from triton.backends.compiler import GPUTarget

import cases

hip = ctypes.CDLL("libamdhip64.so")
random = np.random.default_rng(1)


def call(name: str, *args: object) -> None:
    status = getattr(hip, name)(*args)
    assert status == 0, f"{name} gave {status}"


def launch(kernel: Any, groups: int, arrays: list[NDArray[Any]], **sizes: int) -> None:
    """Runs `kernel` on copies of `arrays`, and copies them back."""
    types = [f"*fp{8 * array.itemsize}" for array in arrays] + ["constexpr"] * len(sizes)
    signature = dict(zip(kernel.arg_names, types, strict=True))
    source = triton.compiler.ASTSource(kernel, signature, sizes)
    built = triton.compile(source, target=GPUTarget("hip", "gfx90a", 64))
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    call("hipModuleLoadData", ctypes.byref(module), built.asm["hsaco"])
    call("hipModuleGetFunction", ctypes.byref(function), module, built.name.encode())
    # Triton adds two pointers to scratch memory, which these kernels do not use.
    pointers = [ctypes.c_void_p() for _ in range(len(arrays) + 2)]
    copies = [(p, a.ctypes, ctypes.c_size_t(a.nbytes)) for p, a in zip(pointers, arrays)]
    for device, host, size in copies:
        call("hipMalloc", ctypes.byref(device), size)
        call("hipMemcpyHtoD", device, host, size)
    args = (ctypes.c_void_p * len(pointers))(*map(ctypes.addressof, pointers))
    threads, shared = 64 * built.metadata.num_warps, built.metadata.shared
    call("hipModuleLaunchKernel", function, groups, 1, 1, threads, 1, 1, shared, None, args, None)
    for device, host, size in copies:
        call("hipMemcpyDtoH", host, device, size)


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


cases.run(softmax, half_matrix_product, scan_and_atomic_sum)
