"""Sums of 16-bit floats. PyTorch keeps them in 32 bits on a GPU, and not always on the CPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_NAMES = """
    __matmul__ addmm addmv baddbmm bmm conv1d conv2d conv3d dot einsum group_norm layer_norm linear
    matmul mm mv rms_norm scaled_dot_product_attention
"""
_SUMMING = {
    getattr(it, name, None) for it in (torch, Tensor, functional) for name in _NAMES.split()
}


def _widen(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.float() if value.is_floating_point() else value
    return [_widen(it) for it in value] if type(value) in (list, tuple) else value


def call(func: Callable[..., Any], args: Any, kwargs: dict[str, Any], inputs: list[Any]) -> Any:
    """Calls `func` as precisely as a GPU would. Its gradients follow, and so does its speed."""
    if func in _SUMMING and not kwargs.keys() & {"out", "out_dtype"}:
        types = {it.dtype for it in inputs} - {torch.bool}
        if types in ({torch.float16}, {torch.bfloat16}) and not torch.is_autocast_enabled("cpu"):
            wide = {name: _widen(value) for name, value in kwargs.items()}
            return func(*_widen(args), **wide).to(types.pop())
    return func(*args, **kwargs)
