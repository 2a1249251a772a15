"""IREE compiles a small classifier for the device, and runs it with its HIP driver."""

import os

import numpy as np
from iree import compiler, runtime
from numpy.testing import assert_allclose

import cases

MODEL = """
func.func @main(%x: tensor<16x64xf32>, %w: tensor<64x128xf32>, %v: tensor<128x10xf32>)
    -> tensor<16x10xf32> {
  %zero = arith.constant dense<0.0> : tensor<16x128xf32>
  %start = arith.constant dense<0.0> : tensor<16x10xf32>
  %sums = linalg.matmul ins(%x, %w : tensor<16x64xf32>, tensor<64x128xf32>)
    outs(%zero : tensor<16x128xf32>) -> tensor<16x128xf32>
  %hidden = arith.maximumf %sums, %zero : tensor<16x128xf32>
  %scores = linalg.matmul ins(%hidden, %v : tensor<16x128xf32>, tensor<128x10xf32>)
    outs(%start : tensor<16x10xf32>) -> tensor<16x10xf32>
  %room = tensor.empty() : tensor<16x10xf32>
  %odds = linalg.softmax dimension(1) ins(%scores : tensor<16x10xf32>)
    outs(%room : tensor<16x10xf32>) -> tensor<16x10xf32>
  return %odds : tensor<16x10xf32>
}
"""


def two_layers_and_softmax() -> None:
    random = np.random.default_rng(1)
    shapes = [(16, 64), (64, 128), (128, 10)]
    x, w, v = (random.standard_normal(shape, np.float32) / 4 for shape in shapes)
    target = os.environ["IRONWAVE_TARGET"].split(":")[0]
    options = ["--iree-hal-target-device=hip", f"--iree-rocm-target={target}"]
    built = compiler.compile_str(MODEL, extra_args=options)
    odds = runtime.load_vm_flatbuffer(built, driver="hip").main(x, w, v).to_host()
    powers = np.exp(np.maximum(x @ w, 0) @ v)
    assert_allclose(odds, powers / powers.sum(1, keepdims=True), rtol=1e-4)


cases.run(two_layers_and_softmax)
