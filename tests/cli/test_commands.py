"""The command as a shell sees it: output, exit status, and what is left on disk."""

import json
import runpy
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import click
import geopandas
import numba
import pytest
from click.testing import CliRunner

import superclique
from superclique.cli import COMMANDS, main
from superclique.cli.progress import COMPILING, shown_progress

IMAGE, MAP = "simulated_radar.tif", "simulated_hedges.gpkg"
DATA = Path(__file__).parents[2] / "data"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_help_has_an_example_for_each_command_and_loads_no_library():
    script = (
        "import sys; from superclique.cli import main;"
        "main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert all(f"  superclique {name}" in words for name in COMMANDS)
    assert not {"numpy", "numba", "tqdm"} & set(words.split())


def examples(command):
    yield from command.examples
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from examples(command.get_command(context, name))


@pytest.mark.parametrize("example", list(examples(main)))
def test_every_example_uses_only_options_that_exist(example):
    assert run(*shlex.split(example), "--help").exit_code == 0


def test_the_demo_registers_and_is_replaced_only_when_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = run("demo")
    assert first.exit_code == 0
    assert "Registered." in first.stdout
    assert "Writing results" in first.stderr
    assert (tmp_path / "superclique-demo" / "report.html").exists()
    second = run("demo")
    assert second.exit_code == 1
    assert "--overwrite" in second.stderr
    assert run("demo", "--overwrite", "--quiet").stderr == ""


def test_options_reach_the_match(tmp_path):
    options = "--max-shift 150 --warp shift --band 1 --scale Amplitude --where fid<500 --resample"
    assert run("match", DATA / IMAGE, DATA / MAP, "-o", tmp_path, *options.split()).exit_code == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["settings"]["max_shift"], summary["map"]["features"]) == (150, 500)
    assert (summary["pose"]["bend"], summary["pose"]["scale"]) == pytest.approx((0, 1), abs=1e-6)
    assert (tmp_path / "corrected.tif").exists()


def test_a_failed_match_exits_with_3_and_says_why(tmp_path):
    outcome = run("match", DATA / IMAGE, DATA / MAP, "-o", tmp_path, "--max-shift", 20)
    assert outcome.exit_code == 3
    assert "--max-shift" in outcome.stdout
    assert json.loads((tmp_path / "summary.json").read_text())["verdict"] != "registered"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["match", "absent.tif", DATA / MAP], 1, "absent.tif"),
        (["match", DATA / IMAGE, DATA / MAP, "--where", "fid < 0"], 1, "no features"),
        (["match", DATA / MAP, DATA / MAP, "--resample"], 1, "Only an image"),
        (["match", DATA / IMAGE], 2, "Missing argument"),
        (["match", DATA / IMAGE, DATA / MAP, "--pose", "far"], 2, "--pose"),
        (["extract", DATA / IMAGE], 1, "no vector format"),
    ],
)
def test_bad_input_and_bad_usage_leave_nothing(tmp_path, arguments, status, words):
    outcome = run(*arguments, "-o", tmp_path / "out")
    assert (outcome.exit_code, outcome.stdout) == (status, "")
    assert words in outcome.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["lines.gpkg", "lines.geojson", "lines.shp", "lines.kml"])
def test_extract_writes_the_lines_of_the_library(tmp_path, name):
    assert run("extract", DATA / IMAGE, "-o", tmp_path / name).exit_code == 0
    written, found = geopandas.read_file(tmp_path / name, layer=0), superclique.extract_lines(DATA / IMAGE)
    assert written.to_crs(found.crs).force_2d().geom_equals_exact(found, 0.02).all()
    assert run("extract", DATA / IMAGE, "-o", tmp_path / name).exit_code == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_nothing(tmp_path, monkeypatch, number):
    monkeypatch.setattr("superclique.report.results.write_csv", lambda *_: signal.raise_signal(number))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        assert run("match", DATA / IMAGE, DATA / MAP, "-o", tmp_path / "out").exit_code == 128 + number
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not list(tmp_path.iterdir())


def test_compiling_is_announced_once(capsys):
    with shown_progress():
        assert capsys.readouterr().err == ""
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().err == COMPILING + "\n"


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["match_image.py", str(tmp_path)])
    runpy.run_path(str(DATA.parent / "examples" / "match_image.py"))
    assert "most probably gone" in capsys.readouterr().out
    assert (tmp_path / "report.html").exists()
