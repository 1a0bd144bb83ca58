import errno
import os

import pytest

from treediff.atomic_write import write_atomic


def test_failed_write_keeps_previous_content_and_names_the_file(tmp_path, monkeypatch):
    path = tmp_path / "part.dxf"
    path.write_bytes(b"old")

    def raise_disk_full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space left on device.*part\.dxf"):
        write_atomic(path, b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_write_creates_directories_and_keeps_links_and_modes(tmp_path):
    target_path, link_path = tmp_path / "a/b/file", tmp_path / "link"
    write_atomic(target_path, b"old")
    target_path.chmod(0o640)
    link_path.symlink_to(target_path)
    write_atomic(link_path, b"new")
    assert link_path.is_symlink()
    assert (target_path.read_bytes(), target_path.stat().st_mode & 0o777) == (b"new", 0o640)
