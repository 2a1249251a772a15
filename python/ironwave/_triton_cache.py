"""Makes a kernel's file a part of its key in Triton's cache.

Without that, a finding can name the file of an equal kernel in another checkout.
"""

import hashlib
import os
from typing import Any


def adapt(compiler: Any) -> None:
    key = compiler.ASTSource.hash

    def key_with_file(source: Any) -> str:
        file = os.fsencode(source.fn.fn.__code__.co_filename)
        return hashlib.sha256(key(source).encode() + file).hexdigest()

    compiler.ASTSource.hash = key_with_file
