"""The least of CuPy's interface that `ironwave check` uses, over one slab that is never freed."""

import ctypes
import types

hip = ctypes.CDLL("libamdhip64.so")


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem + offset


class Pool:
    def __init__(self):
        self.next = ctypes.c_void_p()
        hip.hipMalloc(ctypes.byref(self.next), ctypes.c_size_t(1 << 20))
        hip.hipEventCreate(ctypes.byref(ctypes.c_void_p()))

    def malloc(self, size):
        start = self.next.value
        self.next.value += -(-size // 512) * 512
        return MemoryPointer(start, 0)


pool = Pool()
allocators = [pool.malloc]
cuda = types.SimpleNamespace(
    MemoryPointer=MemoryPointer,
    get_allocator=lambda: allocators[-1],
    set_allocator=allocators.append,
    alloc=lambda size: allocators[-1](size),
)


def get_default_memory_pool():
    return pool


def clear(memory, size):
    hip.hipMemset(ctypes.c_void_p(memory.ptr), 0, ctypes.c_size_t(size))
