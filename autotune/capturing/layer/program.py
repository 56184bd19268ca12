"""Running a program under the layer, from its start to the records of its launches."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass

from autotune.capturing.layer import loaders, process
from autotune.capturing.layer.launches import Policy
from autotune.capturing.layer.process import Ending
from autotune.capturing.layer.programs import UNKNOWN_SOURCE
from autotune.capturing.layer.server import Server
from autotune.capturing.record import Record


@dataclass(frozen=True)
class Observed:
    ending: Ending
    records: list[Record]
    attached: bool

    @property
    def advice(self) -> str:
        """On anything that kept the layer from its work."""
        if not self.attached:
            return (
                "The layer did not attach, so no launch was seen or changed. A program that uses "
                "OpenCL must keep its environment and call its drivers through a loader "
                "(libOpenCL.so.1). If its own loader ignores layers, set OCL_ICD_FILENAMES= first."
            )
        if names := sorted({r.kernel for r in self.records if r.reason == UNKNOWN_SOURCE}):
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            return (
                f"Kernels whose source is unknown ran as written: {', '.join(names[:3])}{more}. If "
                "the program keeps a cache of compiled kernels, empty it once, and let it be "
                "filled again under `autotune run`."
            )
        return ""


def run_under_layer(command: Sequence[str], policy: Policy) -> Observed:
    try:
        server = Server(policy)
    except OSError:  # such as a limit on open files, which is no reason not to run the program
        return Observed(process.run(command, os.environ), [], attached=False)
    with contextlib.closing(server):
        ending = process.run(command, loaders.environment(server.address))
    policy.finish()
    return Observed(ending, list(server.launches.records()), server.attached)
