"""CuPy's own kernels and the ROCm libraries behind it, against NumPy."""

import cupy as cp
import numpy as np
from cupyx.scipy import sparse
from numpy.testing import assert_allclose

import cases

a, b = np.random.default_rng(1).standard_normal((2, 32, 32))


def elementwise_and_reduction() -> None:
    assert_allclose(cp.sin(cp.asarray(a)).sum(1).get(), np.sin(a).sum(1))


def sort_and_scan() -> None:
    assert_allclose(cp.sort(cp.asarray(a).ravel()).cumsum().get(), np.sort(a, None).cumsum())


def matrix_product() -> None:
    assert_allclose((cp.asarray(a) @ cp.asarray(b)).get(), a @ b)


def linear_system() -> None:
    assert_allclose(cp.linalg.solve(cp.asarray(a), cp.asarray(b)).get(), np.linalg.solve(a, b))


def fourier_transform() -> None:
    assert_allclose(cp.fft.fft(cp.asarray(a)).get(), np.fft.fft(a))


def sparse_product() -> None:
    kept = a * (a > 1)
    assert_allclose((sparse.csr_matrix(cp.asarray(kept)) @ cp.asarray(b[0])).get(), kept @ b[0])


def random_numbers() -> None:
    drawn = cp.random.RandomState(1).standard_normal(10_000).get()
    assert_allclose([drawn.mean(), drawn.std()], [0, 1], atol=0.05)


cases.run(
    elementwise_and_reduction,
    sort_and_scan,
    matrix_product,
    linear_system,
    fourier_transform,
    sparse_product,
    random_numbers,
)
