"""Bringing what workers left in a shared storage into a cache and reports."""

from dataclasses import dataclass
from pathlib import Path

from autotune.cache import store
from autotune.cache.entry import Entry
from autotune.cache.migration import read_entry
from autotune.errors import StorageError
from autotune.report.formats.csv import write_csv
from autotune.report.table import COLUMNS, Row
from autotune.search import shared


@dataclass(frozen=True)
class Collected:
    entries: int
    reports: list[str]
    unfinished: list[str]  # names of studies


def collect(url: str, report_dir: Path | None) -> Collected:
    with shared.connect(url) as storage:
        studies = dict(shared.published(storage))
    found: dict[store.DeviceCache, list[tuple[Entry, list[Row]]]] = {}
    for name, published in studies.items():
        try:
            if published:
                device = store.DeviceCache(str(published["device"]), str(published["platform"]))
                rows: list[Row] = [{c: row[c] for c in COLUMNS} for row in published["rows"]]
                entry = read_entry(published["entry"], published.get("version", 1))
                found.setdefault(device, []).append((entry, rows))
        except (ValueError, TypeError, KeyError):
            raise StorageError(
                f"The study {name} is damaged or from another release. Delete it."
            ) from None
    reports = []
    for device, runs in found.items():
        runs.sort(key=lambda run: run[0].tuned_at)
        entries = [entry for entry, _ in runs]
        store.add(store.DeviceCache(device.device, device.platform, entries), by_date=True)
        if report_dir:
            reports.append(path := (report_dir / device.file_name).with_suffix(".csv"))
            newest = {entry.key: rows for entry, rows in runs}
            write_csv((row for rows in newest.values() for row in rows), path)
    unfinished = [name for name, published in studies.items() if not published]
    return Collected(len(studies) - len(unfinished), list(map(str, reports)), unfinished)
