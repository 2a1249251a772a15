"""pyopencl's arrays: an element-wise kernel, a reduction and a map."""

import numpy as np
import pyopencl as cl
import pyopencl.array as array

platform = cl.get_platforms()[0]
queue = cl.CommandQueue(cl.Context(platform.get_devices()[:1]))
x = array.to_device(queue, np.arange(1000, dtype=np.int32))
squares = x * x
print(platform.name, array.sum(squares).get(), squares.map_to_host()[999])
