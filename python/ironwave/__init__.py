"""Tests Triton, HIP and OpenCL kernels with no GPU, and finds their bugs.

Run `pytest --ironwave` or `ironwave run -- python app.py`. Neither needs this module imported.

PYTEST_DONT_REWRITE: it is imported before pytest starts, which would otherwise warn.
"""

from pathlib import Path

__all__ = ["FindingWarning", "program"]


class FindingWarning(UserWarning):
    """A finding that does not fail its test, because the code may be right."""


def program() -> Path:
    """The `ironwave` program that was installed with this package, which need not be in `PATH`."""
    # It is slow to import, and every process under `ironwave run` imports this module.
    from importlib.metadata import files

    for file in files("ironwave") or []:
        if file.name == "ironwave":
            return Path(str(file.locate())).resolve()
    raise FileNotFoundError("the package ironwave has lost its program; install it again")
