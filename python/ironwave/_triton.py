"""Has Triton's own launcher run inside a `Launch`, which moves the tensors."""

import sys
from functools import wraps
from typing import Any


def adapt(driver: Any) -> None:
    call = driver.HIPLauncher.__call__

    @wraps(call)
    def launch(*args: Any, **kwargs: Any) -> Any:
        # A ROCm build of PyTorch, or a program with none, has its data on the device already.
        ours = sys.modules.get("ironwave._torch.mode")
        if ours is None:
            return call(*args, **kwargs)
        with ours.active(), ours.memory.Launch():
            return call(*args, **kwargs)

    driver.HIPLauncher.__call__ = launch
