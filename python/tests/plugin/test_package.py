"""The installed package, and the tutorial that a newcomer follows with it."""

import re
from pathlib import Path

import pytest

import ironwave

TUTORIAL = Path(__file__).parents[3] / "docs/triton-tutorial.md"


def test_it_has_its_program_and_its_types(shell):
    assert Path(ironwave.__file__).with_name("py.typed").exists()
    assert shell("python -m ironwave --version") == shell(f"'{ironwave.program()}' --version")
    assert shell("ironwave demo")[0] == 0


def test_a_run_that_does_not_ask_is_unchanged(shell):
    suite = """
import os, pytest, torch
@pytest.mark.ironwave_expect("trap")
def test_it():
    assert not torch.cuda.is_available() and torch.version.hip is None
    assert "LD_AUDIT" not in os.environ and not torch.overrides.has_torch_function([torch.ones(1)])
"""
    assert shell("pytest --strict-markers", test_it=suite)[0] == 0
    assert shell("""python -c 'import sys; print("ironwave" in sys.modules)'""") == (0, "False\n")


@pytest.mark.parametrize(("setting", "printed"), [("", "True\n"), ("off", "False\n")])
def test_ironwave_run_gives_pytorch_devices(shell, setting, printed):
    script = "import torch; print(torch.cuda.is_available())"
    assert shell(f"IRONWAVE_TORCH={setting} ironwave run -- python -c '{script}'") == (0, printed)


def test_a_pytorch_that_pytest_rewrites_is_seen(shell):
    # It is too old to get devices, and quick to rewrite.
    files = {"torch": "__version__ = '1.13.1'", "test_it": "import torch\ndef test_it(): pass"}
    status, output = shell("pytest --ironwave -s -o 'python_files=*.py' test_it.py", **files)
    assert status == 0 and "need torch 2.6 or later, and this is 1.13.1" in output


def stable(text):
    """Without times, warnings of others, the compiler's instruction and the host's lines."""
    text = re.sub(r", (with `|allocated at ).*|(, \d+ warnings?)? in [\d.]+s.*", "", text)
    return [line.strip("=_ ") for line in text.strip().splitlines()]


def test_the_tutorial_is_true(shell, tmp_path):
    statuses = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        file = tmp_path / "test_scale.py"
        if language == "python":
            file.write_text(block)
        elif language == "diff":
            old, new = (line[1:] for line in block.splitlines())
            file.write_text(file.read_text().replace(old, new))
        elif language == "console":
            command, expected = block.removeprefix("$ ").split("\n", 1)
            status, output = shell(command)
            assert [it for it in stable(expected) if it not in stable(output)] == []
            statuses.append(status)
    assert statuses == [0, 1, 0]
