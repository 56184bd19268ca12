import re
import sys

import pytest


@pytest.mark.needs("a timer")
def test_devices_labels_each_limit_and_checks_the_driver(cli, device):
    text = cli("devices", "--check", "--device", device.name).stdout
    assert re.search(r"Per-axis limits +x \d+, y \d+, z \d+ \(each bounds one side", text)
    assert re.search(
        rf"Device group limit +{device.max_work_group_size} \(bounds the product", text
    )
    assert (
        re.search("Driver check +passed", text) and "A kernel has a group limit of its own" in text
    )


@pytest.mark.skipif(sys.platform == "linux", reason="there it works")
def test_run_says_that_it_needs_linux(cli):
    assert "needs Linux" in cli("run", "program", status=1).stderr
