"""The formats that a report may have. A new one is a module here and a line in `FORMATS`.

A format only finds the cells; `read` checks them, in the same way for all. So no format needs
pandas, and writing a report does not wait for it to load.
"""

from collections.abc import Callable
from dataclasses import dataclass

from autotune.errors import ReportError
from autotune.report.files import ReportFile
from autotune.report.formats import csv, kernel_tuner, t4
from autotune.report.table import RawTable


@dataclass(frozen=True)
class Format:
    """How to tell a format by a file's content, and how to read it."""

    description: str
    recognises: Callable[[ReportFile], bool]
    read: Callable[[ReportFile], RawTable]


FORMATS = (
    Format("a Kernel Tuner file with `cache`", kernel_tuner.recognises, kernel_tuner.read),
    Format("a T4 file with `results`", t4.recognises, t4.read),
    Format("a CSV", csv.recognises, csv.read),
)
"""Asked in this order. The CSV takes any text that is not JSON, so it stays last."""


def format_of(file: ReportFile) -> Format:
    """The first format that recognises the file."""
    for report_format in FORMATS:
        if report_format.recognises(file):
            return report_format
    known = " nor ".join(report_format.description for report_format in FORMATS)
    raise ReportError(f"{file.name} is not a report: it is neither {known}. Leave it out.")
