import sys

import pytest

from tests.capturing import support


@pytest.fixture
def app(python, tmp_path):
    return support.App(python, tmp_path).write


@pytest.fixture
def captured(app, device_env, tmp_path):
    """The records that the layer makes of a pyopencl program."""

    def capture(text, **limits):
        app(text)
        return support.capture(device_env, sys.executable, tmp_path / "app.py", **limits)

    return capture
