"""These tests start pytest and `ironwave` as a user does: `pytest python/tests/plugin`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HELPERS = Path(__file__).with_name("helpers")


@pytest.fixture
def shell(tmp_path):
    """Writes files, runs a command beside them, and gives its status and all of its output."""

    def run(command, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        ran = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env={**os.environ, "PATH": path, "PYTHONPATH": str(HELPERS), "COLUMNS": "200"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(ran.stdout)
        return ran.returncode, ran.stdout

    return run
