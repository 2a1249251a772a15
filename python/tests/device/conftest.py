"""These tests run on the simulator: `pytest --ironwave python/tests/device`."""

import pytest


def pytest_collection_modifyitems(config):
    if not (config.option.ironwave or config.option.ironwave_target):
        raise pytest.UsageError("python/tests/device needs --ironwave")
