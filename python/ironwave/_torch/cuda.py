"""What replaces the functions of `torch.cuda` and `torch.accelerator`."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch

from .. import _hip
from . import devices, streams

_CpuGenerator = torch.Generator


class _AnyGenerator(type(_CpuGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _CpuGenerator)


class Generator(_CpuGenerator, metaclass=_AnyGenerator):  # type: ignore[misc, valid-type]
    """Random numbers for a device are drawn on the CPU."""

    def __new__(cls, device: Any = "cpu") -> Any:
        return _CpuGenerator("cpu")


def _nothing(*_: object, **__: object) -> None:
    pass


def _unsupported(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise NotImplementedError(f"Ironwave has no {what} without a ROCm build of PyTorch")

    return refuse


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def install() -> None:
    version = _hip.number("hipRuntimeGetVersion")
    torch.version.hip = f"{version // 10**7}.{version // 10**5 % 100}.{version % 10**5}"
    torch.version.cuda = None
    torch.Generator = Generator
    torch._C._cuda_getCurrentRawStream = lambda index: streams.current_stream(index).cuda_stream
    shared: dict[str, Any] = {
        "is_available": lambda: devices.device_count() > 0,
        "device_count": devices.device_count,
        "synchronize": devices.synchronize,
        "current_stream": streams.current_stream,
        "set_stream": streams.set_stream,
        "empty_cache": _nothing,
        "reset_peak_memory_stats": _nothing,
    }
    vars(torch.accelerator).update(
        shared,
        current_accelerator=lambda check_available=False: torch.device("cuda"),
        current_device_index=devices.current_device,
        set_device_index=devices.set_device,
        device_index=devices.Device,
    )
    vars(torch.cuda).update(
        shared,
        init=_nothing,
        is_initialized=lambda: True,
        current_device=devices.current_device,
        set_device=devices.set_device,
        device=devices.Device,
        device_of=lambda tensor: devices.Device(tensor.get_device()),
        get_device_properties=devices.get_device_properties,
        get_device_capability=devices.get_device_capability,
        get_device_name=lambda device=None: devices.get_device_properties(device).name,
        get_arch_list=lambda: [devices.get_device_properties().gcnArchName.partition(":")[0]],
        is_bf16_supported=lambda including_emulation=True: True,
        mem_get_info=devices.mem_get_info,
        Event=streams.Event,
        Stream=streams.Stream,
        ExternalStream=streams.ExternalStream,
        stream=streams.stream,
        default_stream=streams.default_stream,
        is_current_stream_capturing=lambda: False,
        manual_seed=_seed,
        manual_seed_all=_seed,
        get_rng_state=lambda device="cuda": torch.get_rng_state(),
        set_rng_state=lambda new_state, device="cuda": torch.set_rng_state(new_state),
        ipc_collect=_nothing,
        _sleep=_nothing,
    )
    for name in ("", "max_"):
        for what in ("allocated", "reserved"):
            setattr(torch.cuda, f"{name}memory_{what}", _unsupported("memory statistics"))
    torch.cuda.CUDAGraph.__new__ = _unsupported("CUDA graphs")
    vars(torch.cuda.nvtx).update(range_push=_nothing, range_pop=_nothing, mark=_nothing)
