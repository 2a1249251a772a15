"""Carries the devices to where the mode does not reach: threads, autograd, operators and files."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any

import torch

from . import devices
from .memory import Twin, index_of
from .mode import active, place, tensors

_Function = Callable[..., Any]

# The device of the tensors whose backward pass is running.
_backward_index: ContextVar[int | None] = ContextVar("backward_index", default=None)


def _wrap(owner: Any, name: str, wrapper: _Function) -> None:
    """Has `wrapper` called in place of a function, with that function as its first argument."""
    inner = getattr(owner, name)
    setattr(owner, name, wraps(inner)(lambda *args, **kwargs: wrapper(inner, *args, **kwargs)))


def _with_mode(inner: _Function, /, *args: Any, **kwargs: Any) -> Any:
    with active():
        return inner(*args, **kwargs)


def _index(values: Any) -> int | None:
    with torch._C.DisableTorchFunction():
        return next((it for it in map(index_of, tensors(values)) if it is not None), None)


def _run_backward(inner: _Function, /, *args: Any, **kwargs: Any) -> Any:
    token = _backward_index.set(_index(args))
    try:
        return _with_mode(inner, *args, **kwargs)
    finally:
        _backward_index.reset(token)


def _apply_backward(inner: _Function, node: Any, /, *grads: Any) -> Any:
    """The gradients that reach a custom function come from PyTorch's C++, with no device."""
    index = getattr(node, "ironwave_index", _backward_index.get())
    if index is not None:
        with torch._C.DisableTorchFunction():
            for grad in tensors(grads):
                place(grad, index)
    return inner(node, *grads)


def _apply_forward(inner: _Function, /, *args: Any, **kwargs: Any) -> Any:
    """A loss may be on another device than the function's own results."""
    result = inner(*args, **kwargs)
    for output in tensors([result]):
        if isinstance(output.grad_fn, torch.autograd.function.BackwardCFunction):
            output.grad_fn.ironwave_index = _index([result])
    return result


def _register(
    inner: _Function, library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **kwargs: Any
) -> Any:
    """The dispatcher takes every tensor for the CPU's, so one kernel there chooses by the twins."""
    key, module = dispatch_key or library.dispatch_key, getattr(fn, "__module__", None) or ""
    is_torchs = module.startswith("torch.") and not module.startswith("torch._library")
    if is_torchs or library.ns == "aten" or key not in ("CPU", "CUDA", *_COMPOSITE):
        return inner(library, op_name, fn, dispatch_key, **kwargs)
    kernels = vars(library).setdefault("ironwave_kernels", {}).setdefault(str(op_name), {})

    def choose(*args: Any, **named: Any) -> Any:
        device = "CPU" if _index([*args, *named.values()]) is None else "CUDA"
        kernel = next(filter(None, map(kernels.get, (device, *_COMPOSITE))), None)
        if kernel is None:
            raise NotImplementedError(f"{library.ns}::{op_name} has no kernel for {device}")
        return _with_mode(kernel, *args, **named)

    is_known = key in ("CPU", "CUDA") and ("CPU" in kernels or "CUDA" in kernels)
    kernels[key] = fn
    if not is_known:
        inner(library, op_name, choose, "CPU" if key == "CUDA" else key, **kwargs)


_COMPOSITE = ("CompositeExplicitAutograd", "CompositeImplicitAutograd", "")


def _autocast(
    inner: _Function, self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any
) -> None:
    if device_type == "cuda":
        device_type, dtype = "cpu", dtype or torch.float16
    inner(self, device_type, dtype, *args, **kwargs)


def _ask_autocast(inner: _Function, device_type: str = "cuda") -> Any:
    return inner("cpu" if device_type == "cuda" else device_type)


def _location(storage: Any) -> str | None:
    twin = getattr(storage, "ironwave", None)
    return f"cuda:{twin.index}" if twin and not twin.is_pinned else None


def _restore(storage: Any, location: str) -> Any:
    if not location.startswith("cuda"):
        return None
    storage.ironwave = Twin(devices.index(location))
    return storage


def install() -> None:
    _wrap(threading.Thread, "_bootstrap_inner", _with_mode)
    _wrap(torch.autograd, "_engine_run_backward", _run_backward)
    node, function = torch.autograd.function.BackwardCFunction, torch.autograd.Function
    for name in {"apply", "apply_boxed"} & vars(node).keys():
        _wrap(node, name, _apply_backward)
    bind = vars(function)["apply"].__get__
    function.apply = classmethod(
        lambda cls, /, *args, **kwargs: _apply_forward(bind(None, cls), *args, **kwargs)
    )
    _wrap(torch.library.Library, "impl", _register)
    _wrap(torch.autocast, "__init__", _autocast)
    _wrap(torch, "is_autocast_enabled", _ask_autocast)
    _wrap(torch, "get_autocast_dtype", _ask_autocast)
    torch.serialization.register_package(0, _location, _restore)
