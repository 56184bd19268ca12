"""The cache as a C99 header."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import NamedTuple

from autotune.cache import store
from autotune.cache.entry import Entry, Variant
from autotune.cache.trust import Evidence
from autotune.errors import ProblemError
from autotune.outputs import OutputKind
from autotune.sizes import Size, divides, three

_HEADER = OutputKind("a C header", r"/\* Tuned OpenCL local sizes, written by")
_FOUND, _DRIVER_CHOICE, _NO_SAFE_SIZE = 1, 0, -1
_RULE_RUNS = 32  # the newest, whose sizes serve other global sizes


@dataclass(frozen=True)
class Header:
    text: str
    count: int  # of tuned global sizes that have a size
    left_out: list[str]

    def write(self, path: Path) -> None:
        _HEADER.write(path, self.text.encode())


class _Row(NamedTuple):
    """See header.h."""

    device: str | None
    kernel: str
    result: int
    global_size: Size = ()
    local_size: Size = ()
    launch_size: Size = ()
    options: str | None = None  # None in a row for `autotune_local_size`


class _Stored(NamedTuple):
    device: str
    platform: str
    entry: Entry


class _Builds:
    """The evidence for each set of macros that was tuned."""

    def __init__(self, own: Sequence[Entry], foreign: Sequence[Entry]) -> None:
        self.newest_first = sorted(own, key=lambda entry: entry.complete)[::-1]
        self._own, self._foreign = own, foreign
        self._known: dict[str, Evidence] = {}

    def evidence(self, variant: Variant) -> Evidence:
        if (key := _options(variant)) not in self._known:
            macros = {**self._own[0].macros, **variant.macros}
            self._known[key] = Evidence(self._own, self._foreign, macros)
        return self._known[key]


def make_header(only: Sequence[str]) -> Header:
    """`only` names the kernels to include, if not all."""
    by_name: dict[str, list[_Stored]] = defaultdict(list)
    for cache in filter(None, map(store.read_whole, store.cache_files())):
        for entry in (entry for entry in cache.entries if entry.is_among(only)):
            by_name[entry.kernel].append(_Stored(cache.device, cache.platform, entry))
    for name in only:
        if not any(each.entry.is_among([name]) for stored in by_name.values() for each in stored):
            raise ProblemError(f"No kernel {name} is in the cache. See `autotune cache list`.")
    entries: list[_Row] = []
    rules: list[_Row] = []
    left_out = []
    for kernel, stored in by_name.items():
        stored.sort(key=lambda each: each.entry.tuned_at)
        for device in dict.fromkeys(each.device for each in stored):
            # C knows a device only by its name, so of several with one name the newest counts.
            here = [each for each in stored if each.device == device]
            here = [each for each in here if each.entry.fits(here[-1].entry.traits)]
            own, ids = [each.entry for each in here], {each.entry.id for each in here}
            taken = set(map(id, here))
            foreign = [e.entry for e in stored if e.entry.id in ids and id(e) not in taken]
            evidence = Evidence(own, foreign, own[0].macros)
            driver = own[-1].driver  # a size may have become illegal since, and C cannot tell
            if reason := _why_left_out(here):
                left_out.append(f"{kernel} on {device}: {reason}")
            else:
                # Macros and a grid are part of the answer, so a local size alone would be none.
                if not evidence.needs_more_than_a_size:
                    entries += _tuned_rows(device, kernel, evidence, [*own, *foreign], driver)
                    rules += _rules(device, kernel, evidence, driver)
                builds = _Builds(own, foreign)
                entries += _launch_rows(device, kernel, builds, driver)
                rules += _launch_rules(device, kernel, builds, driver)
            rules.append(_last_rule(device, kernel, evidence))
        rules.append(_last_rule(None, kernel, Evidence([], [e.entry for e in stored], {})))
    entries.sort(key=_search_order)
    template = Template(Path(__file__).with_name("header.h").read_text())
    text = template.substitute(entries=_as_c(entries), rules=_as_c(rules))
    found = {(row.device, row.kernel, row.global_size) for row in entries if row.result == _FOUND}
    return Header(text, len(found), left_out)


def _why_left_out(stored: Sequence[_Stored]) -> str:
    """C cannot see a kernel's source, so a name that stands for two kernels gets no size."""
    if len(ids := sorted({each.entry.id for each in stored})) > 1:
        return f"several sources; choose with --only {' or '.join(ids)}"
    if len({each.platform for each in stored}) > 1:
        return "two platforms name their device so"
    return ""


def _tuned_rows(
    device: str, kernel: str, evidence: Evidence, entries: Sequence[Entry], driver: str
) -> Iterator[_Row]:
    for whole in {entry.global_size for entry in entries}:
        if size := evidence.chosen(whole):
            yield _Row(device, kernel, _FOUND, whole, size)
            continue
        if evidence.is_disputed(whole):
            yield _Row(device, kernel, _NO_SAFE_SIZE, whole)
        for entry, seen in evidence.tuned(whole):
            if entry.driver == driver and evidence.default_won(entry, driver):
                yield _Row(device, kernel, _DRIVER_CHOICE, whole)
                break
            if entry.driver == driver and divides(seen.local_size, whole):
                yield _Row(device, kernel, _FOUND, whole, seen.local_size)
                break


def _rules(device: str, kernel: str, evidence: Evidence, driver: str) -> Iterator[_Row]:
    """A group-aware kernel's checked sizes, by how near each came to the best of its run."""
    slowdowns: dict[_Row, float] = {}
    for entry, variant in evidence.pairs[:_RULE_RUNS] if evidence.group_aware else ():
        for seen, one_group, _ in evidence.portable(entry, variant):
            whole = tuple(side * one for side, one in zip(seen.local_size, one_group, strict=True))
            if entry.driver == driver:
                row = _Row(device, kernel, _FOUND, whole, seen.local_size)
                slowdowns.setdefault(row, seen.time_us / variant.seen[0].time_us)
    return iter(sorted(slowdowns, key=slowdowns.__getitem__))


def _launch_rows(device: str, kernel: str, builds: _Builds, driver: str) -> Iterator[_Row]:
    """For each tuned global size whose best launch is more than a local size."""
    best: dict[Size, _Row] = {}
    for run in builds.newest_first:
        whole = run.global_size
        for variant in () if whole in best else run.variants:
            evidence = builds.evidence(variant)
            for entry, seen in () if evidence.chosen(whole) else evidence.tuned(whole):
                launch_size = seen.launch_size or whole
                if entry.driver == driver and divides(seen.local_size, launch_size):
                    is_default = entry.launches_default and evidence.default_won(entry, driver)
                    found = (
                        (_DRIVER_CHOICE, whole, (), whole)
                        if is_default
                        else (_FOUND, whole, seen.local_size, launch_size)
                    )
                    best[whole] = _Row(device, kernel, *found, _options(variant))
                    break
            if whole in best:
                break
    needs_more = builds.evidence(Variant({})).needs_more_than_a_size
    return (row for row in best.values() if needs_more or row.launch_size != row.global_size)


def _launch_rules(device: str, kernel: str, builds: _Builds, driver: str) -> Iterator[_Row]:
    """For a kernel with macros at other global sizes: the newest run's builds, the best first."""
    newest = builds.newest_first[0]
    for variant in (v for v in newest.variants if v.macros and v.right and not newest.grid):
        evidence = builds.evidence(variant)
        for rule in _rules(device, kernel, evidence, driver):
            yield rule._replace(options=_options(variant))
        if not evidence.group_aware:
            yield _Row(device, kernel, _DRIVER_CHOICE, options=_options(variant))
            return


def _options(variant: Variant) -> str:
    return " ".join(f"-D{name}={value}" for name, value in variant.macros.items())


def _last_rule(device: str | None, kernel: str, evidence: Evidence) -> _Row:
    return _Row(device, kernel, _NO_SAFE_SIZE if evidence.group_aware else _DRIVER_CHOICE)


def _search_order(row: _Row) -> tuple[object, ...]:
    names = str(row.device).encode(), row.kernel.encode()
    return *names, row.options is not None, len(row.global_size), row.global_size


def _as_c(rows: Sequence[_Row]) -> str:
    return "".join(
        f"    {{{_literal(row.device)}, {_literal(row.kernel)}, {len(row.global_size)}, "
        f"{_array(row.global_size)}, {_array(row.local_size)}, {row.result}, "
        f"{_array(row.launch_size)}, {_literal(row.options)}}},\n"
        for row in rows
    )


def _array(size: Size) -> str:
    return f"{{{', '.join(f'{side}u' for side in three(size or (0, 0, 0)))}}}"


def _literal(text: str | None) -> str:
    """Octal escapes for all but plain characters: quotes, trigraphs and comment marks too."""
    if text is None:
        return "NULL"
    escaped = re.sub(rb"[^\w ().,@:=+-]", lambda m: b"\\%03o" % m[0][0], text.encode())
    return f'"{escaped.decode()}"'
