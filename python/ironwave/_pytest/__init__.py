"""The pytest plug-in. Without `--ironwave` it only declares its options and its marker."""

import sys
from collections.abc import Generator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ironwave", "GPU code with no GPU")
    group.addoption(
        "--ironwave",
        action="store_true",
        help="run GPU code on Ironwave's simulator, and fail each test that has a finding",
    )
    group.addoption(
        "--ironwave-target",
        action="append",
        default=[],
        metavar="T",
        help="the GPU to simulate, such as gfx942, or T,T or all; may be repeated, and implies "
        "--ironwave",
    )
    group.addoption(
        "--ironwave-suppressions",
        action="append",
        default=[],
        metavar="FILE",
        help="leave out the findings that this file lists; may be repeated",
    )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, args: list[str]
) -> Generator[None, None, None]:
    """This comes before pytest captures output, and before a conftest can open a device."""
    # pytest has put its own finder first, which takes every module under `python_files = *.py`.
    if startup := sys.modules.get("ironwave._startup"):
        startup.install()
    options = early_config.known_args_namespace
    if (options.ironwave or options.ironwave_target) and not (options.help or options.version):
        from .start import start

        start(early_config, args)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "ironwave_expect(kind, *kinds, kernel=None, targets=None): under --ironwave the test must "
        "have findings of these kinds, which then do not fail it",
    )
    options, plugins = config.option, config.pluginmanager
    if (options.ironwave or options.ironwave_target) and not options.help:
        if not plugins.has_plugin("ironwave-checks"):
            raise pytest.UsageError(
                "--ironwave came too late to take effect; give it on the command line or in addopts"
            )
