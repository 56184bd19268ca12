"""The worker process: it runs what its parent asks, and dies with it."""

import fcntl
import os
import resource
import signal
import socket
import sys
import threading
import traceback

import pyopencl as cl

from autotune.errors import AutotuneError, DeviceError
from autotune.worker.channel import Channel
from autotune.worker.workspace import Bench, DriverError


def serve(channel: Channel) -> None:
    bench = Bench(channel)
    while True:
        method, args = channel.receive()
        try:
            reply = getattr(bench, method)(*args)
        except AutotuneError as error:
            reply = error
        except (cl.Error, MemoryError) as error:
            reply = DriverError(f"the driver reported {error or 'that memory ran out'}")
        except Exception:
            reply = DeviceError(f"The worker failed. Please report this:\n{traceback.format_exc()}")
        channel.send(reply)


def die_with_parent() -> None:
    """Standard input is a pipe that only the parent holds, so it closes however the parent ends."""
    if hasattr(
        fcntl, "F_SETSIG"
    ):  # needs no thread, so a driver that holds the GIL cannot stall it
        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)

    def wait() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


def main() -> None:
    die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are routine here
    serve(Channel(socket.socket(fileno=int(sys.argv[1]))))
