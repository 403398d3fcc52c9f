"""The manual's site. Navigation and docstrings are added here, so that the pages stay plain Markdown."""

import dataclasses
import inspect
import re

from sphinx.application import Sphinx
from sphinx.errors import ExtensionError

import superclique
from superclique.experiments.simulate import damage

NAVIGATION = {
    "Hedges against radar": ["Tutorial <tutorial>", "inputs", "outputs", "registration", "changes"],
    "Graphs and experiments": ["graphs", "experiments"],
    "Reference": ["python", "performance", "method", "architecture"],
}

project = html_title = "superclique"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
myst_heading_anchors = 4
default_role = "py:obj"
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = napoleon_use_rtype = False
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"


def navigation() -> str:
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n" + "\n".join(pages) + "\n```\n"
        for caption, pages in NAVIGATION.items()
    )


def directive(name: str) -> str:
    thing = getattr(superclique, name)
    if not inspect.isclass(thing):
        return f".. autofunction:: {name}"
    if issubclass(thing, Exception):
        return f".. autoexception:: {name}"
    # Users get the other classes from a function, so their constructors are not shown.
    call = "" if "\nParameters\n" in (inspect.getdoc(thing) or "") else "()"
    options = ":members:", ":inherited-members:", ":exclude-members: segments, settlement, towards, warp"
    return "\n   ".join([f".. autoclass:: {name}{call}", *options])


def embedded(text: str) -> str:
    return f"\n```{{eval-rst}}\n{text}\n```\n"


def reference(index: str) -> str:
    """The index of names, linked to their docstrings, which follow in its order."""
    public = set(superclique.__all__) - {"errors"}
    names = [name for name in dict.fromkeys(re.findall(r"`(\w+)`", index)) if name in public]
    if absent := public.difference(names):
        raise ExtensionError(f"python.md does not list {', '.join(sorted(absent))}")
    index = re.sub(rf"`({'|'.join(names)})`", r"{py:obj}`~superclique.\1`", index)
    body = "\n\n".join([".. currentmodule:: superclique", *map(directive, names)])
    damages = [name for name, thing in vars(damage).items() if dataclasses.is_dataclass(thing)]
    options = "\n   :members:\n   :show-inheritance:\n   :exclude-members: clutter_count"
    listed = "\n\n".join(
        [f".. currentmodule:: {damage.__name__}", *(f".. autoclass:: {name}(){options}" for name in damages)]
    )
    before, heading, after = index.partition("## Simulated damage")
    return f"{before}## Functions and classes\n{embedded(body)}\n{heading}{after}{embedded(listed)}"


def complete(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "index":
        source[0] += navigation()
    elif page == "python":
        source[0] = reference(source[0])


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete)
