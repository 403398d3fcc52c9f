"""The docstrings are complete, and their examples and those of the manual run."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import superclique

PACKAGE = Path(superclique.__file__).parent
DOCS = Path(__file__).parents[1] / "docs"


def examples():
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            # Without the module's names, an example has to run as a reader would paste it.
            found = doctest.DocTestFinder().find(importlib.import_module(name), globs={})
            yield from (each for each in found if each.examples)


def public(kind):
    return [name for name in superclique.__all__ if kind(getattr(superclique, name))]


def sections(thing):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name)
def test_an_example_runs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


@pytest.mark.parametrize("name", public(inspect.isfunction))
def test_a_function_describes_its_parameters_and_result(name):
    function = getattr(superclique, name)
    found, signature = sections(function), inspect.signature(function)
    heads = re.findall(r"^[\w*][^:\n]*", found["Parameters"] + found.get("Other Parameters", ""), re.M)
    assert set(re.findall(r"\w+", " ".join(heads))) == set(signature.parameters)
    assert {"Returns", "Yields"} & set(found) or signature.return_annotation is None
    assert ">>> " in found["Examples"]


@pytest.mark.parametrize("name", public(lambda it: inspect.isclass(it) and not issubclass(it, Exception)))
def test_a_class_has_an_example(name):
    assert ">>> " in sections(getattr(superclique, name))["Examples"]


def run(page):
    """The variables that a page's Python leaves behind, run from top to bottom."""
    variables = {}
    for code in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL):
        exec(code, variables)
    return SimpleNamespace(**variables)


def test_the_front_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = run("index.md")
    assert page.result.verdict == "registered" and len(page.result.gone)
    assert page.match.verdict == "matched"
    assert set(page.sweep.summary["method"]) == {"unary", "integrated"}


def test_the_page_on_graphs_runs():
    page = run("graphs.md")
    assert page.match.verdict == "matched"
    assert (page.scene.labels[page.match.pairs[:, 0]] == page.match.pairs[:, 1]).mean() > 0.95


def test_the_page_on_experiments_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = run("experiments.md")
    assert min(page.precision_recall(page.result.gone, page.country.gone)) > 0.5
    assert len(page.nearest_value(*superclique.simulate_points(30).graphs())) == 95


def test_the_example_of_a_rough_map_gains_by_its_relations(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["rough_map.py", str(tmp_path / "graphs.png")])
    runpy.run_path(str(DOCS.parent / "examples" / "rough_map.py"))
    unary, integrated = map(float, re.findall(r"F1 (\S+)", capsys.readouterr().out))
    assert integrated > max(unary, 0.9)
    assert (tmp_path / "graphs.png").exists()


@pytest.mark.parametrize("page", ["method.md", "architecture.md"])
def test_the_code_that_a_page_names_exists(page):
    text = (DOCS / page).read_text("utf-8")
    paths = re.findall(r"`((?!tests/)[\w/]+(?:\.py|\.js|/))`", text)
    assert paths and [path for path in paths if not any(PACKAGE.rglob(path.rstrip("/")))] == []
    for name in re.findall(
        r"`((?!result\.)[a-z]+(?:\.\w+)+)(?<!\.py)(?<!\.js)(?<!\.json)(?<!\.jsonl)`", text
    ):
        under = "graphs." if name.startswith(("positions.", "structure.")) else ""
        pkgutil.resolve_name(f"superclique.{under}{name}")
