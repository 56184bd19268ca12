"""Every error that the package raises. Each message names its remedy."""

from collections.abc import Sequence


class AutotuneError(Exception):
    """Base of all our errors."""


class ProblemError(AutotuneError, ValueError):
    """The problem, or a setting, is not one that can be tuned."""


class DeviceError(AutotuneError):
    """There is no such device, or it stopped working."""


class DriverError(AutotuneError):
    """The driver failed a command after accepting it."""


class UnusableDevice(DeviceError):
    """The device is listed but gives no context, so no problem can run on it."""


class BuildError(AutotuneError):
    """The kernel does not compile. The compiler's log follows the first line of the message."""

    @property
    def first_error(self) -> str:
        """One line of the log."""
        log = str(self).splitlines()[1:] or [str(self)]
        return next((line for line in log if "error" in line.lower()), log[0]).strip()[:300]


class CheckError(AutotuneError):
    """The output checks cannot vouch for any size, so nothing was stored."""


class IdleLaunch(CheckError):
    """The reference launch changes nothing, so there is no output to compare."""


class Disagreement(CheckError):
    """Two local sizes gave different output, and nothing says which is right."""

    def __init__(self, message: str, sizes: Sequence[tuple[int, ...]] = ()) -> None:
        super().__init__(message)
        self.sizes = sizes


class StorageError(AutotuneError):
    """A cache, journal or shared database cannot be read or written."""

    result: object = None
    """The finished `Result`, where tuning ended and only storing it failed."""


class NoSafeSizeError(AutotuneError):
    """No size known to be right can be launched with the global size asked for."""


class ReportError(AutotuneError):
    """A report cannot be read or written."""
