"""tinygrad's HIP device, against NumPy."""

import numpy as np
from numpy.testing import assert_allclose
from tinygrad import Context, Tensor

import cases

random = np.random.default_rng(1)
a, b = random.standard_normal((2, 48, 48), np.float32)


def matrix_product() -> None:
    product = Tensor(a) @ Tensor(b)
    assert_allclose(product.numpy(), a @ b, atol=1e-4)


def convolution() -> None:
    image = Tensor(a[None, None])
    filtered = image.conv2d(Tensor(b[None, None, :3, :3].copy()))
    windows = np.lib.stride_tricks.sliding_window_view(a, (3, 3))
    assert_allclose(filtered.numpy()[0, 0], (windows * b[:3, :3]).sum((2, 3)), atol=1e-4)


def gradient() -> None:
    x = Tensor(a)
    (slope,) = (x.tanh() * Tensor(b)).sum().gradient(x)
    assert_allclose(slope.numpy(), b / np.cosh(a) ** 2, atol=1e-4)


with Context(DEV="HIP"):
    cases.run(matrix_product, convolution, gradient)
