"""What `autotune run` prints and writes. It prints to stderr, as stdout is the program's."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from autotune.capturing.layer.program import Observed
from autotune.capturing.record import Selection
from autotune.capturing.savings import Saving, as_applied, as_tuned
from autotune.cli.output import err, format_time, plain, print_table
from autotune.outputs import OutputKind, refuse_same_file
from autotune.report.write import check_reports, write_reports
from autotune.sizes import format_size

if TYPE_CHECKING:
    from autotune.capturing.schedule import Schedule

_SUMMARY = OutputKind("a summary", r'\{\s*"program_status"')


@dataclass(frozen=True)
class Outputs:
    csv: Path | None
    html: Path | None
    t4: Path | None
    summary: Path | None
    verbose: bool

    def check(self) -> None:
        """Raise now if any would destroy a file."""
        refuse_same_file([self.csv, self.html, self.t4, self.summary])
        check_reports([], csv=self.csv, html=self.html, t4=self.t4)
        _SUMMARY.check(self.summary)

    def applied(self, observed: Observed) -> None:
        savings = as_applied(observed.records)
        if self.verbose and savings:
            _print_savings(savings, savings)
            say(f"Kernels took {format_time(_device_us(savings))}.")
        say(observed.advice)
        self._write_summary(observed, savings)

    def tuned(self, observed: Observed, schedule: "Schedule", selection: Selection) -> bool:
        """False if it printed an error."""
        savings = as_tuned(observed.records, schedule.results)
        least_us = 0 if self.verbose else selection.least_share * _device_us(savings)
        shown = [s for s in savings if s.device_us >= least_us or s.kernel in selection.kernels]
        if savings:
            _print_savings(shown, savings)
            if hidden := len(savings) - len(shown):
                say(f"--verbose lists {hidden} more, each under {100 * selection.least_share:g}%.")
            say(
                f"Of {format_time(_device_us(savings))} in kernels, `autotune run` saves "
                f"~{format_time(_saved_us(savings))}. Tuning took {schedule.took_s:.1f} s."
            )
        elif observed.attached:
            say("The program ended without launching a kernel.")
        say(observed.advice)
        errors = [*map(str, schedule.errors[:1])]
        for name in sorted({*selection.kernels} - {saving.kernel for saving in savings}):
            errors.append(f"The program launched no kernel {name}. Name one that it did launch.")
        for error in errors:
            say(f"Error: {error}")
        if rows := [result.rows for result in schedule.results.values()]:
            write_reports(rows, csv=self.csv, html=self.html, t4=self.t4)
        elif self.csv or self.html or self.t4:
            say("Nothing was tuned, so no report was written.")
        self._write_summary(observed, savings, schedule.took_s)
        return not errors

    def _write_summary(
        self, observed: Observed, savings: Sequence[Saving], tuning_s: float = 0.0
    ) -> None:
        if self.summary:
            summary = {
                "program_status": observed.ending.status,
                "attached": observed.attached,
                "device_us": _device_us(savings),
                "saved_us": _saved_us(savings),
                "tuning_s": tuning_s,
                "launches": list(map(asdict, savings)),
            }
            _SUMMARY.write(self.summary, json.dumps(summary).encode() + b"\n")


def _device_us(savings: Sequence[Saving]) -> float:
    return sum(saving.device_us for saving in savings)


def _saved_us(savings: Sequence[Saving]) -> float:
    return sum(saving.saved_us for saving in savings if saving.applied)


def say(message: str) -> None:
    """If nobody reads it, the program's exit status must still come through."""
    with contextlib.suppress(OSError, SystemExit):  # Rich exits at a broken pipe
        if message:
            err.print(plain(message))


def _print_savings(shown: Sequence[Saving], everything: Sequence[Saving]) -> None:
    total_us = _device_us(everything) or 1
    headers = ["Kernel", "Global size", "Launches", "Share", "Before", "After", "Saved", ""]
    rows = [headers, *(_row(saving, total_us) for saving in shown)]
    if not any(saving.saved_us for saving in shown):
        rows = [[*row[:6], row[7]] for row in rows]
    with contextlib.suppress(OSError, SystemExit):
        print_table(rows[0], rows[1:], err)


def _row(saving: Saving, total_us: float) -> list[str]:
    whole, before, after = "several", "", ""
    if saving.global_size:
        whole, before = format_size(saving.global_size), format_size(saving.passed)
        before += f" ({format_size(saving.driver_choice)})" if saving.driver_choice else ""
        after = format_size(saving.faster) if saving.applied or saving.saved_us else ""
        after += " split" * saving.split
    share = f"{saving.device_us / total_us:.1%}"
    saved = format_time(saving.saved_us) if saving.saved_us else ""
    return [saving.kernel, whole, str(saving.launches), share, before, after, saved, saving.note]
