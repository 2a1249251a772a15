"""PyTorch's streams and events. Each launch ends before the next call, so they order nothing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .. import _hip
from .devices import index, synchronize


class Event:
    def __init__(self, enable_timing: bool = False, *_: object, **__: object) -> None:
        self._is_timed = enable_timing
        self._time: _hip.Timestamp | None = None

    def record(self, stream: "Stream | None" = None) -> None:
        if self._is_timed:
            self._time = _hip.Timestamp()

    def wait(self, stream: "Stream | None" = None) -> None:
        pass

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        if not (self._time and end_event._time):
            raise ValueError("Both events must be created with enable_timing=True, and recorded")
        return self._time.milliseconds_to(end_event._time)


class Stream:
    cuda_stream = 0

    def __init__(self, device: Any = None, priority: int = 0, **_: object) -> None:
        self.device_index, self.priority = index(device), priority
        self.device = torch.device("cuda", self.device_index)
        self._outer: list[Stream] = []

    def __enter__(self) -> "Stream":
        self._outer += [current_stream(), current_stream(self.device)]
        set_stream(self)
        return self

    def __exit__(self, *_: object) -> None:
        set_stream(self._outer.pop())
        set_stream(self._outer.pop())

    def wait_event(self, event: Event) -> None:
        pass

    def wait_stream(self, stream: "Stream") -> None:
        pass

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def synchronize(self) -> None:
        synchronize(self.device)


class ExternalStream(Stream):
    def __init__(self, stream_ptr: int, device: Any = None, **_: object) -> None:
        super().__init__(device)
        self.cuda_stream = stream_ptr


_defaults: dict[int, Stream] = {}
_thread = threading.local()


def default_stream(device: Any = None) -> Stream:
    which = index(device)
    return _defaults.get(which) or _defaults.setdefault(which, Stream(which))


def current_stream(device: Any = None) -> Stream:
    return getattr(_thread, str(index(device)), None) or default_stream(device)


def set_stream(stream: Stream | None) -> None:
    if stream:
        _hip.call("hipSetDevice", stream.device_index)
        setattr(_thread, str(stream.device_index), stream)


@contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    with stream or current_stream():
        yield
