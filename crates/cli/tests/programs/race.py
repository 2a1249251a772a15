"""Two queues fill one buffer. With the argument `fixed`, the second waits for the first."""

import sys

import numpy
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
a, b = cl.CommandQueue(context), cl.CommandQueue(context)
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)
first = cl.enqueue_fill_buffer(a, buffer, numpy.int32(1), 0, 64)
a.flush()
after = [first] if sys.argv[1] == "fixed" else []
cl.enqueue_fill_buffer(b, buffer, numpy.int32(2), 0, 64, wait_for=after)
a.finish()
b.finish()
