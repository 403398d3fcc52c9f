"""The docstrings are complete, and their examples and those of the manual's front page run."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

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


def test_the_front_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "index.md").read_text(), re.DOTALL)
    hedges, graphs, experiments = spaces = [{} for _ in blocks]
    for code, space in zip(blocks, spaces, strict=True):
        exec(code, space)
    assert hedges["result"].verdict == "registered" and len(hedges["result"].gone)
    assert graphs["match"].verdict == "matched"
    assert set(experiments["sweep"].summary["method"]) == {"unary", "integrated"}
