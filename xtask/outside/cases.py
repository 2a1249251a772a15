"""Runs a client's cases, and prints their results as GoogleTest does."""

import sys
import time
import traceback
from collections.abc import Callable


def run(*cases: Callable[[], None]) -> None:
    """Runs each case, and exits with 1 if any raised."""
    failed = False
    for case in cases:
        print(f"[ RUN      ] {case.__name__}", flush=True)
        start, verdict = time.monotonic(), "[       OK ]"
        try:
            case()
        except Exception:  # noqa: BLE001 (any error fails the case, and only that one)
            traceback.print_exc(file=sys.stdout)
            failed, verdict = True, "[  FAILED  ]"
        print(f"{verdict} {case.__name__} ({1000 * (time.monotonic() - start):.0f} ms)", flush=True)
    sys.exit(failed)
