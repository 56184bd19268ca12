import gzip
import os
from pathlib import Path

import pytest

from autotune.errors import ReportError
from autotune.outputs import OutputKind
from tests.support import posix_only

NOTE = OutputKind("a note", "note")


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_an_output_replaces_an_empty_file_and_its_own_kind(tmp_path, name):
    (path := tmp_path / name).touch(0o640)
    mode = path.stat().st_mode
    for data in (b"note 1", b"note 2"):
        NOTE.write(path, data)
        assert (gzip.decompress if name == "a.gz" else bytes)(path.read_bytes()) == data
    assert path.stat().st_mode == mode and list(tmp_path.glob("*a*")) == [path]


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_any_other_file_is_kept(tmp_path, name):
    (path := tmp_path / name).write_bytes(b"no note")
    with pytest.raises(ReportError, match="is not a note of ours"):
        NOTE.write(path, b"note")
    assert path.read_bytes() == b"no note"


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_up(path, data):
        path.write_text("no")
        raise OSError(28, "No space left on device")

    NOTE.write(path := tmp_path / "notes" / "a", b"note 1")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(ReportError, match="No space"):
        NOTE.write(path, b"note 2")
    assert path.read_bytes() == b"note 1" and list(path.parent.iterdir()) == [path]


@posix_only
def test_a_link_and_a_pipe_are_written_through(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "a")
    NOTE.write(link, b"note")
    assert link.is_symlink() and (tmp_path / "a").read_bytes() == b"note"
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb", 0) as pipe, os.fdopen(writer, "wb"):
        NOTE.write(Path(f"/dev/fd/{writer}"), b"note")
        assert pipe.read(9) == b"note"


def test_a_path_that_cannot_be_written_is_refused_beforehand(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ReportError, match="file is not a folder"):
        NOTE.check(tmp_path / "file" / "new" / "a")
