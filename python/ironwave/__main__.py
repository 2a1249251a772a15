"""`python -m ironwave` is the `ironwave` program."""

import os
import sys

from . import program

os.execv(program(), ["ironwave", *sys.argv[1:]])
