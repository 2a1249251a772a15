"""Sees each call to PyTorch: runs it on the CPU, and puts its results on the right device."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.utils._device
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from . import devices, memory, precision
from .memory import Twin, index_of, storage_of, twin_of

_Function = Callable[..., Any]

_FACTORIES = torch.utils._device._device_constructors()
_EMPTY = {torch.empty, torch.empty_like, torch.empty_strided, torch.empty_permuted}
_EMPTY |= {Tensor.new_empty, Tensor.new_empty_strided}
# Their results can share memory with an array that is no tensor.
_BORROWING = {torch.as_tensor, torch.asarray}
# They name a device, and make nothing on it.
_NAMING = {torch.device, torch._C._nn._parse_to}
# They need nothing from the device, so they do not show its fault.
_LAYOUT = {Tensor.dim, Tensor.element_size, Tensor.is_contiguous, Tensor.numel, Tensor.size}
_LAYOUT |= {Tensor.storage_offset, Tensor.stride, Tensor.untyped_storage}


def tensors(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        # A long list of numbers is not searched.
        elif isinstance(value, list | tuple) and not (value and isinstance(value[0], int | float)):
            yield from tensors(value)


def place(tensor: Any, index: int) -> None:
    """Puts a new CPU tensor on a device."""
    storage = storage_of(tensor)
    if storage is not None and tensor.is_cpu and not hasattr(storage, "ironwave"):
        storage.ironwave = Twin(index)


def _writes(func: _Function, kwargs: dict[str, Any]) -> bool:
    name = getattr(func, "__name__", "").partition(".")[0]
    if name.startswith("__"):
        return name.startswith(("__i", "__setitem"))
    return name.endswith("_") or "out" in kwargs or bool(kwargs.get("inplace"))


def _on_cpu(device: Any) -> tuple[Any, int | None]:
    """What PyTorch is to get in place of `device`, and the index that it stands for."""
    if isinstance(device, int) or torch.device(device).type == "cuda":
        return "cpu", devices.index(device)
    return device, None


def _make(func: _Function, args: Any, kwargs: dict[str, Any]) -> Any:
    """Calls a function that is told the device of its result."""
    device, index = _on_cpu(kwargs["device"])
    result = func(*args, **{**kwargs, "device": device})
    if not isinstance(result, Tensor) or index_of(result) == index:
        return result
    storage = storage_of(result)
    given = tensors([*args, *(value for name, value in kwargs.items() if name != "out")])
    if func in _BORROWING or any(storage_of(it) is storage for it in given):
        result = result.clone()
    if index is not None:
        place(result, index)
    return result


def _compute(func: _Function, args: Any, kwargs: dict[str, Any], inputs: list[Any]) -> Any:
    """Calls a function whose results are where its inputs are."""
    index = next((it for it in map(index_of, inputs) if it is not None), None)
    if index is None:
        return func(*args, **kwargs)
    result = precision.call(func, args, kwargs, inputs)
    given = {id(storage_of(it)) for it in inputs}
    for output in tensors([result]):
        if id(storage_of(output)) not in given:
            place(output, index)
    return result


def _call(func: _Function, args: Any, kwargs: dict[str, Any]) -> Any:
    inputs = list(tensors([*args, *kwargs.values()]))
    twins = list(filter(None, map(twin_of, inputs)))
    if twins and func not in _LAYOUT and getattr(func, "__name__", "") != "__get__":
        memory.raise_fault()
        if _writes(func, kwargs):
            for twin in twins:
                twin.unwritten = None
    if kwargs.get("pin_memory"):
        return _pin_memory(_call(func, args, {**kwargs, "pin_memory": False}))
    default = torch.utils._device.CURRENT_DEVICE
    if kwargs.get("device") is None and default is not None and func in _FACTORIES:
        kwargs = {**kwargs, "device": default}
    if kwargs.get("device") is not None and func not in _NAMING:
        result = _make(func, args, kwargs)
    elif twins:
        result = _compute(func, args, kwargs, inputs)
    else:
        return func(*args, **kwargs)
    if func in _EMPTY:
        memory.mark_unwritten(result)
    return result


def _device(tensor: Any) -> Any:
    index = index_of(tensor)
    return tensor.device if index is None else torch.device("cuda", index)


def _to(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    names = ["dtype", "non_blocking", "copy"]
    if args and isinstance(args[0], Tensor):
        args = (_device(args[0]), args[0].dtype, *args[1:])
    if args and not isinstance(args[0], torch.dtype):
        names.insert(0, "device")
    return _call(Tensor.to, [tensor], dict(zip(names, args, strict=False)) | kwargs)


def _cuda(tensor: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    return _to(tensor, "cuda" if device is None else device, **kwargs)


def _pin_memory(tensor: Any, device: Any = None) -> Any:
    if index_of(tensor) is not None:
        raise RuntimeError("cannot pin a cuda tensor: only dense CPU tensors can be pinned")
    if not twin_of(tensor):
        is_leaf = tensor.is_leaf and tensor.requires_grad
        tensor = tensor.detach().clone().requires_grad_() if is_leaf else tensor.clone()
        tensor.untyped_storage().ironwave = Twin(devices.current_device(), is_pinned=True)
    return tensor


def _data_ptr(tensor: Any) -> int:
    twin = twin_of(tensor)
    if not twin or os.environ.get("TRITON_INTERPRET") == "1":
        return int(tensor.data_ptr())
    # Triton looks at an address for its alignment, in functions that it may have generated.
    caller = sys._getframe(2).f_globals.get("__name__", "triton")
    return memory.device_pointer(tensor, twin, may_escape=caller.partition(".")[0] != "triton")


def _grad(tensor: Any) -> Any:
    """Autograd's own results have no device, or that of a copy whose gradient it has passed on."""
    index, grad = index_of(tensor), tensor.grad
    if grad is not None and index_of(grad) not in (None, index):
        grad = tensor.grad = grad.clone()
    if grad is not None and index is not None:
        place(grad, index)
    return grad


def _repr(tensor: Any, **kwargs: Any) -> str:
    memory.raise_fault()
    text: str = Tensor.__repr__(tensor, **kwargs)
    if index_of(tensor) is None:
        return text
    suffix = rf", device='{_device(tensor)}'\g<0>"
    return re.sub(r",\s+(dtype|grad_fn|requires_grad)=|\)$", suffix, text, count=1)


def _only_on_cpu(func: _Function) -> _Function:
    def convert(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("force"):
            tensor = _to(tensor, "cpu")
        if index_of(tensor) is not None:
            raise TypeError(
                f"can't convert {_device(tensor)} device type tensor to numpy. "
                "Use Tensor.cpu() to copy the tensor to host memory first."
            )
        return func(tensor, *args, **kwargs)

    return convert


_SPECIAL: dict[_Function, _Function] = {
    Tensor.device.__get__: _device,
    Tensor.is_cuda.__get__: lambda tensor: _device(tensor).type == "cuda",
    Tensor.is_cpu.__get__: lambda tensor: _device(tensor).type == "cpu",
    Tensor.grad.__get__: _grad,
    Tensor.get_device: lambda tensor: -1 if index_of(tensor) is None else index_of(tensor),
    Tensor.to: _to,
    Tensor.type_as: lambda tensor, other: _to(tensor, other),
    Tensor.cuda: _cuda,
    Tensor.cpu: lambda tensor, **kwargs: _to(tensor, "cpu", **kwargs),
    Tensor.pin_memory: _pin_memory,
    Tensor.is_pinned: lambda tensor, device=None: getattr(twin_of(tensor), "is_pinned", False),
    Tensor.record_stream: lambda tensor, stream: None,
    Tensor.data_ptr: _data_ptr,
    Tensor.numpy: _only_on_cpu(Tensor.numpy),
    Tensor.__array__: _only_on_cpu(Tensor.__array__),
    Tensor.__repr__: _repr,
}


class Devices(TorchFunctionMode):  # type: ignore[misc]
    """PyTorch turns a mode off while it runs, so what it calls sees plain CPU tensors."""

    def __torch_function__(
        self, func: _Function, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if special := _SPECIAL.get(func):
            return special(*args, **kwargs or {})
        return _call(func, args, kwargs or {})


def active() -> AbstractContextManager[Any]:
    """Turns the mode on, unless it is."""
    is_on = any(isinstance(it, Devices) for it in _get_current_function_mode_stack())
    return nullcontext() if is_on else Devices()
