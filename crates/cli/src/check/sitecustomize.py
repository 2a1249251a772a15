"""Declares each CuPy array to Ironwave's checks. `ironwave check` puts it first on Python's path."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start of Python.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

# CuPy rounds each block up to this many bytes.
UNIT = 512


def _declare_arrays(cupy: Any) -> None:
    """Wraps the default pool, which goes on reusing its blocks as it always does."""
    import ctypes

    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:
        paths = [line.split(maxsplit=5)[-1].rstrip("\n") for line in maps]
    ours = [it for it in paths if "/libironwave_hip" in it or "/libamdhip64" in it]
    found = (getattr(ctypes.PyDLL(it), "ironwaveDeclareBlock", None) for it in ours)
    declare: Any = next(filter(None, found), None)
    if not declare:
        return
    declare.argtypes, declare.restype = (ctypes.c_void_p, ctypes.c_size_t), None
    pool = cupy.get_default_memory_pool()

    class Block(cupy.cuda.MemoryPointer):  # type: ignore[misc]
        """Withdraws its block before the pool can hand the bytes to a caller that declares none."""

        def __del__(self) -> None:
            declare(self.ptr, 0)

    def malloc(size: int) -> Any:
        if size == 0:
            return pool.malloc(0)
        # Without a gap, an overrun into another argument of the same kernel would pass.
        block = Block(pool.malloc(size + (size % UNIT == 0)).mem, 0)
        declare(block.ptr, size)
        return block

    if cupy.cuda.get_allocator() == pool.malloc:
        cupy.cuda.set_allocator(malloc)


class _AfterCupy:
    """An import finder that lets the others find CuPy, and acts once that is loaded."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "cupy":
            return None
        others = (it for it in sys.meta_path if not isinstance(it, _AfterCupy))
        spec = next(filter(None, (it.find_spec(name, None) for it in others)), None)
        loader: Any = spec and spec.loader
        if loader is not None and hasattr(loader, "path"):
            load = loader.exec_module

            def exec_module(module: Any) -> None:
                load(module)
                if hasattr(module, "get_default_memory_pool"):
                    _declare_arrays(module)

            loader.exec_module = exec_module
        return spec


def _run_hidden_module() -> None:
    """Imports the `sitecustomize` that this one stands in front of, if there is one."""
    here = os.path.dirname(__file__)
    sys.path[:] = [it for it in sys.path if it != here]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


sys.meta_path.insert(0, _AfterCupy())
_run_hidden_module()
