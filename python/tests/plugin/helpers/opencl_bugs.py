"""A kernel that writes as far as it is told, through pyopencl."""

import pyopencl as cl

SOURCE = """
kernel void fill(global int *data) { data[get_global_id(0)] = 1; }
kernel void flag(global int *data) { *data = 1; }
"""
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build(cache_dir=False)
kernels = {it.function_name: it for it in program.all_kernels()}
target = context.devices[0].name


def launch(items, kernel="fill", waits=True):
    kernels[kernel](queue, (items,), None, cl.Buffer(context, cl.mem_flags.READ_WRITE, 16))
    if waits:
        queue.finish()
