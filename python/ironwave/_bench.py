"""Triton's benchmarks and autotuning, on the simulator's clock."""

from collections.abc import Callable, Sequence
from typing import Any

from . import _hip


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    **_: object,
) -> float | list[float]:
    """Runs `fn` once. Every run takes the same virtual time, and 100 ms of it can take minutes."""
    for tensor in grad_to_none or []:
        tensor.grad = None
    start = _hip.Timestamp()
    fn()
    time = start.milliseconds_to(_hip.Timestamp())
    if quantiles is not None:
        return time if len(quantiles) == 1 else [time] * len(quantiles)
    return [time] if return_mode == "all" else time


def do_bench_cudagraph(
    fn: Callable[[], object], rep: float = 20, *args: Any, **kwargs: Any
) -> float | list[float]:
    return do_bench(fn, 0, rep, *args, **kwargs)


def adapt(testing: Any) -> None:
    testing.do_bench, testing.do_bench_cudagraph = do_bench, do_bench_cudagraph
