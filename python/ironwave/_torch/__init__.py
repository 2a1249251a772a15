"""Gives a PyTorch that has no ROCm the simulated GPUs, as its `cuda` devices.

A `cuda` tensor is a CPU tensor whose storage has a twin on a device. PyTorch computes on the CPU,
and a Triton kernel on the twins.
"""

import os
from typing import Any


def adapt(torch: Any) -> None:
    if torch.version.hip:
        return
    # Dynamo would see through to the CPU tensors.
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    from . import contexts, cuda, mode

    cuda.install()
    contexts.install()
    mode.Devices().__enter__()
