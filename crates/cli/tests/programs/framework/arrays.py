"""Clears an array of a pool. With `broken` it clears a byte of the next one too."""

import sys

import cupy

first = cupy.cuda.alloc(512)  # ALLOCATED
second = cupy.cuda.alloc(512)
cupy.clear(first, 512 + (sys.argv[1] == "broken"))  # CLEARED
