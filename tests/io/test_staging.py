"""Results appear whole or not at all."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest

from superclique import OutputError
from superclique.io.staging import whole_file, whole_folder

NAMES = ["a.txt", "b.txt", "summary.json"]


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def write(folder, text, names=NAMES, error=None, **options):
    with whole_folder(folder, NAMES, **options) as stage:
        for name in names:
            (stage / name).write_text(text)
        if error:
            raise error


def test_a_new_folder_appears_with_its_parents(tmp_path):
    write(tmp_path / "x" / "y", "new")
    assert contents(tmp_path / "x" / "y") == dict.fromkeys(NAMES, "new")
    assert [path.name for path in tmp_path.iterdir()] == ["x"]


def test_earlier_results_need_overwrite_and_then_all_go_but_other_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "old")
    with pytest.raises(OutputError, match="--overwrite"):
        write(tmp_path, "new")
    write(tmp_path, "new", ["summary.json"], overwrite=True)
    assert contents(tmp_path) == {"notes.txt": "mine", "summary.json": "new"}


def test_a_full_disk_leaves_earlier_results(tmp_path):
    write(tmp_path, "old")
    with pytest.raises(OutputError, match="No space left"):
        write(tmp_path, "new", error=OSError(errno.ENOSPC, "No space left on device"), overwrite=True)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "old")
    assert len(list(tmp_path.iterdir())) == len(NAMES)


def test_an_interruption_leaves_not_even_a_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "x" / "y", "new", error=KeyboardInterrupt())
    assert not list(tmp_path.iterdir())


def test_a_kill_leaves_earlier_results(tmp_path):
    write(tmp_path, "old")
    script = (
        "import os, sys; from superclique.io.staging import whole_folder\n"
        f"with whole_folder(sys.argv[1], {NAMES}, overwrite=True) as stage:\n"
        "    (stage / 'a.txt').write_text('new'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert contents(tmp_path) == dict.fromkeys(NAMES, "old")


def test_a_rename_that_fails_is_undone(tmp_path, monkeypatch):
    write(tmp_path, "old")
    rename = Path.rename

    def failing(source, target):
        if source.parts[-2:] == ("new", "b.txt"):
            raise PermissionError(errno.EACCES, "The file is in use")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(OutputError, match="in use"):
        write(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "old")


def test_an_input_is_never_replaced_even_through_a_link(tmp_path):
    (tmp_path / "a.txt").write_text("input")
    (tmp_path / "link").symlink_to(tmp_path / "a.txt")
    with pytest.raises(OutputError, match="is an input"):
        write(tmp_path, "new", overwrite=True, inputs=[tmp_path / "link"])
    assert (tmp_path / "a.txt").read_text() == "input"


def test_side_files_follow_their_file(tmp_path):
    with whole_file(tmp_path / "lines.shp") as staged:
        staged.write_text("shapes")
        staged.with_suffix(".dbf").write_text("table")
    assert contents(tmp_path) == {"lines.shp": "shapes", "lines.dbf": "table"}


def test_a_file_is_no_folder_and_a_folder_no_file(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(OutputError, match="is a file"):
        write(tmp_path / "file", "new")
    with pytest.raises(OutputError, match="is a folder"), whole_file(tmp_path, overwrite=True):
        pass


def test_a_tilde_is_the_home_folder_and_a_name_too_long_is_an_output_error(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with whole_file("~/a.txt") as staged:
        staged.write_text("text")
    assert (tmp_path / "a.txt").read_text() == "text"
    with pytest.raises(OutputError, match="is an input"):
        whole_file(tmp_path / "a.txt", overwrite=True, inputs=["~/a.txt"]).__enter__()
    with pytest.raises(OutputError, match="too long"):
        whole_file(tmp_path / ("x" * 300)).__enter__()
