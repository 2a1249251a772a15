"""Runs the checking step of the GitHub action as a runner does."""

import json
import re
import shlex
from pathlib import Path

import yaml

ACTION = yaml.safe_load((Path(__file__).parents[3] / "action.yml").read_text())


def test_the_action_passes_on_its_inputs(shell, tmp_path):
    (step,) = (it for it in ACTION["runs"]["steps"] if it.get("id") == "check")
    (tmp_path / "step.sh").write_text(step["run"])

    def check(**given):
        inputs = {name: it.get("default", "") for name, it in ACTION["inputs"].items()} | given
        words = [
            f"{name}={inputs[re.fullmatch(r'[$]{{ inputs[.](.*) }}', value)[1]]}"
            for name, value in step["env"].items()
        ]
        return shell(shlex.join(["env", *words, "bash", "-eo", "pipefail", "step.sh"]))[0]

    bug = "true\npython -c 'from opencl_bugs import *; launch(5)'"
    assert check(run=bug, args="--schedules 2", shard="2/2", report="old $one") == 1
    report = json.loads((tmp_path / "old $one.json").read_text())
    assert (report["shards"], report["findings"][0]["kind"]) == (["2/2"], "out-of-bounds")
    assert check(run=bug, args="--schedules '1'", baseline="old $one.json", target="gfx90a") == 0
    assert all((tmp_path / f"ironwave.{it}").exists() for it in ("json", "sarif", "xml"))
    assert check(run="true") == 2
