"""Starts pytest again under `ironwave run`, since the dynamic loader reads its settings once."""

import hashlib
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest

from .. import program
from .checks import Checks
from .watcher import Watcher

# A digest of the arguments that pytest was started again with. xdist's workers have the same
# arguments, and a pytest that a test starts has others.
_STARTED = "IRONWAVE_PYTEST"
_SEVERAL = "IRONWAVE_PYTEST_SEVERAL"


def start(config: pytest.Config, args: list[str]) -> None:
    options, given = config.known_args_namespace, list(map(str, config.invocation_params.args))
    digest = hashlib.sha256(repr(given).encode()).hexdigest()
    suppressions = [f"--suppressions={path}" for path in options.ironwave_suppressions]
    if os.environ.get(_STARTED) == digest:
        watcher = Watcher(suppressions)
        config.add_cleanup(watcher.close)
        os.environ.update(watcher.environment)
        checks = Checks(watcher, is_one_of_several=bool(os.environ.get(_SEVERAL)))
        config.pluginmanager.register(checks, "ironwave-checks")
        return
    if os.environ.get("IRONWAVE_JOURNAL") and _STARTED not in os.environ:
        raise pytest.UsageError("use either `ironwave check` or --ironwave, and not both")
    listed = ",".join(options.ironwave_target)
    watcher = Watcher(suppressions + ([f"--target={listed}"] if options.ironwave_target else []))
    watcher.close()
    several = "1" if len(watcher.targets) > 1 else ""
    environment = {**os.environ, **watcher.startup, _STARTED: digest, _SEVERAL: several}
    # As under `ironwave check`, work waits for the host and waves get out of step.
    environment["IRONWAVE_SEED"] = os.environ.get("IRONWAVE_SEED") or "0"
    is_main = given == sys.argv[1:] and _is_pytest(sys.argv[0])
    words = sys.orig_argv[1:] if is_main else ["-m", "pytest", *given]
    run = [str(program()), "run", "--backend=sim"]
    commands = [[*run, f"--target={it}", "--", sys.executable, *words] for it in watcher.targets]
    if is_main and not several:
        os.execve(commands[0][0], commands[0], environment)
    if config.invocation_params.plugins:
        raise pytest.UsageError("--ironwave starts a new process, which cannot get `plugins`")
    # This process loads nothing of the project's.
    args.clear()
    options.noconftest = True
    config.pluginmanager.register(_Sessions(commands, environment))


def _is_pytest(script: str) -> bool:
    return script.endswith(("/pytest/__main__.py", "/pytest", "/py.test")) or script == "pytest"


@dataclass(eq=False)
class _Sessions:
    """Runs one session for each target."""

    commands: list[list[str]]
    environment: dict[str, str]

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        if capture := config.pluginmanager.get_plugin("capturemanager"):
            capture.stop_global_capturing()
        statuses = []
        for command in self.commands:
            with subprocess.Popen(command, env=self.environment) as session:
                statuses.append(_wait(session))
            has_failed = statuses[-1] == pytest.ExitCode.TESTS_FAILED
            if statuses[-1] in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR):
                break
            if has_failed and config.known_args_namespace.maxfail == 1:
                break
        return next(filter(None, statuses), 0)


def _wait(session: "subprocess.Popen[bytes]") -> int:
    while True:
        try:
            status = session.wait()
        except KeyboardInterrupt:
            # The session has had the terminal's signal too, and is writing its summary.
            continue
        return 128 - status if status < 0 else status
