"""Reading entries of any released format version."""

from typing import Any

from autotune.cache.entry import Entry

VERSION = 2


def read_entry(data: dict[str, Any], version: int) -> Entry:
    """Raises ValueError, TypeError or KeyError for anything that is not an entry."""
    if version == 1:
        _upgrade_version_1(data)
    return Entry.from_json(dict.fromkeys(["chosen", "as_fast", "other_bits"], "") | data)


def _upgrade_version_1(data: dict[str, Any]) -> None:
    """Version 1 did not record the arguments, and its search for group functions was unsound."""
    # Which side a macro equals served only to guess sizes for builds that were never checked.
    del data["uses_groups"], data["tied"]
    data["variants"] = data.pop("builds")
    data["went_wrong"] = data["restricted"] and any(own["wrong"] for own in data["variants"])
    # A restriction may also stand for a default launch that was wrong.
    data["kind"] = "group-aware" if data["restricted"] or data["follows_size"] else "unknown"
    data["arguments"] = data["comparison"] = data["disputed"] = ""
    data["traits"], data["free_integers"] = {}, True
