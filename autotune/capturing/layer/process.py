"""Starting a program so that it, and whoever started us, can hardly tell that we are in between."""

import contextlib
import os
import re
import resource
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from autotune.errors import ProblemError

_PASSED_ON = (
    signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2,
    signal.SIGALRM, signal.SIGWINCH, *range(getattr(signal, "SIGRTMIN", signal.NSIG), signal.NSIG),
)  # fmt: skip
_IGNORED_BY_PYTHON = signal.SIGPIPE, signal.SIGXFSZ


@dataclass(frozen=True)
class Ending:
    status: int  # negative for a signal
    told_to_stop: bool  # by a signal that was meant for us too, other than Ctrl-C

    def imitate(self) -> NoReturn:
        """End this process as the program ended."""
        with contextlib.suppress(OSError):
            sys.stderr.flush()
        if self.status < 0:
            resource.setrlimit(
                resource.RLIMIT_CORE, (0, 0)
            )  # the program's core is the one to keep
            with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
                signal.signal(-self.status, signal.SIG_DFL)
            signal.raise_signal(-self.status)
        os._exit(self.status)  # Python's own tidying would hold up the caller for 30 ms


def command_for(words: Sequence[str], is_module: bool) -> list[str]:
    """A file that ends in `.py`, or that nothing else could start, is a Python script."""
    name, file = words[0], Path(words[0])
    if is_module:
        return [sys.executable, "-m", *words]
    if file.is_file() and name.endswith(".py"):
        return [sys.executable, *words]
    if shutil.which(name):
        return list(words)
    if not file.is_file():
        raise ProblemError(
            f"There is no program or file {name!r}. Check its name, or give its path."
        )
    if os.access(file, os.X_OK):
        return [f"./{name}", *words[1:]]
    with contextlib.suppress(OSError), file.open("rb") as start:
        if re.match(rb"\x7fELF|#!(?!.*python)", start.readline(256)):
            raise ProblemError(f"{name} is not executable. Run `chmod +x` on it.")
    return [sys.executable, *words]


def run(command: Sequence[str], environment: Mapping[str, str]) -> Ending:
    """It shares our files, terminal and process group, and gets the signals that we get."""
    numbers = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, no exit status is kept
    witness, received, process = _Witness(), [], 0

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        if process and not witness.got(number):
            os.kill(process, number)

    with contextlib.ExitStack() as stack:
        stack.callback(witness.close)
        for number in numbers:
            stack.callback(signal.signal, number, signal.signal(number, pass_on))
        try:
            process = os.posix_spawnp(
                command[0], [*command], environment, setsigdef=_IGNORED_BY_PYTHON
            )
        except OSError as error:
            raise ProblemError(
                f"Cannot start {command[0]}: {error.strerror}. For a script, check the #! line."
            ) from None
        for early in received:  # while it was starting
            os.kill(process, early)
        os.waitid(os.P_PID, process, os.WEXITED | os.WNOWAIT)  # its number stays ours to signal
    status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    return Ending(status, signal.SIGTERM in received or -status in {*received} - {signal.SIGINT})


class _Witness:
    """Tells a signal to the whole process group, such as Ctrl-C, from one to us alone.

    The program has the first kind already, and must not get it twice. The witness is an idle
    member of the group that blocks every signal, so that each stays pending for us to see.
    """

    def __init__(self) -> None:
        self._start()

    def got(self, number: int) -> bool:
        if not self._process:
            return False
        status = Path(f"/proc/{self._process}/status").read_text()
        if pending := int(status.partition("ShdPnd:")[2].split()[0], 16) >> number - 1 & 1:
            self.close()
            self._start()
        return bool(pending)

    def close(self) -> None:
        os.close(self._pipe)
        if self._process:
            os.waitpid(self._process, 0)

    def _start(self) -> None:
        reading, self._pipe = os.pipe()  # it ends when we do
        files = [(os.POSIX_SPAWN_DUP2, reading, each) for each in range(3)]
        self._process = 0
        with contextlib.suppress(OSError):
            self._process = os.posix_spawn(
                "/bin/cat", ["cat"], {}, file_actions=files, setsigmask=_PASSED_ON
            )
        os.close(reading)
