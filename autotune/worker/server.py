"""The worker process: it serves its parent's requests, and dies with it."""

import traceback

import pyopencl as cl

from autotune.errors import AutotuneError, DeviceError, DriverError
from autotune.worker import system
from autotune.worker.channel import Channel
from autotune.worker.workspace import Workspace


def main() -> None:
    channel = Channel(system.join_parent())
    workspace = Workspace(channel)
    while True:
        request = channel.receive()
        try:
            reply = request.serve(workspace)
        except AutotuneError as error:
            reply = error
        except (cl.Error, MemoryError) as error:
            reply = DriverError(f"the driver reported {error or 'that memory ran out'}")
        except Exception:
            reply = DeviceError(f"The worker failed. Please report this:\n{traceback.format_exc()}")
        channel.send(reply)
