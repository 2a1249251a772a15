"""JAX on its ROCm plug-in, against NumPy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose

import cases

a, b = np.random.default_rng(1).standard_normal((2, 32, 32), np.float32)


def on_gpu(function: Any) -> Any:
    """`function` of the two matrices. It fails where JAX would fall back to the processor."""
    return jax.jit(function)(*jax.device_put((a, b), jax.devices("rocm")[0]))


def gradient() -> None:
    slope = on_gpu(jax.grad(lambda x, y: (jnp.tanh(x) * y).sum()))
    assert_allclose(slope, b / np.cosh(a) ** 2, atol=1e-5)


def sort_and_scan() -> None:
    sums = on_gpu(lambda x, _: jnp.sort(x).cumsum(1))
    assert_allclose(sums, np.sort(a).cumsum(1), atol=1e-4)


def matrix_product() -> None:
    assert_allclose(on_gpu(jnp.matmul), a @ b, atol=1e-4)


def fourier_transform() -> None:
    assert_allclose(on_gpu(lambda x, _: jnp.fft.fft(x)), np.fft.fft(a), atol=1e-4)


cases.run(gradient, sort_and_scan, matrix_product, fourier_transform)
