"""Why these inputs did not register, in plain words, and a command to try next."""

import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np

# These are judgements, which choose only the advice.
_FEW = 20  # lines; a fit on half of so few cannot be tested on the other half
_FAINT = 0.2  # lines found for each mapped feature; images that register show about one or more
_WIDER = 5  # times the search's reach, for the next try
_DEFAULTS = {"max_shift": 300, "pose": "near", "warp": "auto"}
_NO_OPTION = ("method", "transform", "dates")
_TIES = "Mark three crossings that you know on both, far apart, in QGIS's georeferencer, and give them:"


@dataclass(frozen=True)
class Advice:
    cause: str
    remedy: str
    command: str


def advice_for(summary: dict[str, Any]) -> Advice:
    """What most likely went wrong in a match that is ambiguous or failed."""
    settings, data, unit = summary["settings"], summary["data"], summary["unit"]
    what = "image" if "rows" in data else "data"
    mapped, found = summary["map"]["on_data"], data.get("lines", data.get("features"))
    reach = float(settings["max_shift"])

    def advice(cause: str, remedy: str, more: tuple[str, ...] = (), **changed: Any) -> Advice:
        return Advice(cause, remedy, _command(summary, more, changed))

    if summary["verdict"] == "ambiguous":
        cause = f"The map fits the {what} in several ways, as where its lines repeat or all run one way."
        return advice(cause, _TIES, ties="ties.points")
    if "ties" in settings:
        cause = f"The map does not fit the {what} where the tie points put it."
        return advice(
            cause,
            "Check that each names one spot on both. If they are only rough, search wider:",
            max_shift=_WIDER * reach,
        )
    if mapped is not None and mapped < _FEW:
        cause = f"Only {mapped:,} of the map's lines lie on the {what}, too few to tell a fit from chance."
        if "where" in settings:
            return advice(cause, "Use all of the map's features:", where=None)
        return advice(cause, "Use inputs that share more ground, or search the whole map:", max_shift=np.inf)
    if found < max(_FEW, _FAINT * (mapped or 0)):
        cause = f"The {what} shows only {found:,} lines" + (
            f", where the map has {mapped:,}." if mapped else "."
        )
        if what == "image":
            return advice(
                cause, "Speckle may hide the others. Add other dates of the same place:", ("OTHER_DATE.tif",)
            )
        return advice(cause, _TIES, ties="ties.points")
    if settings["pose"] == "any":
        cause = f"At no place, turn or scale does the map fit the {what}. They may show different ground."
        return advice(cause, _TIES, ties="ties.points", pose=None)
    if np.isinf(reach):
        cause = (
            f"The {what} fits nowhere on the map. They may show different ground, or one has the wrong CRS."
        )
        return advice(cause, "Let the search turn and scale it too:", pose="any")
    cause = (
        f"The {what} shows {found:,} lines and the map has {mapped:,} there, but no shift of up to "
        f"{reach:,g} {unit} lays them on each other. The {what} lies further off, or shows other lines "
        "than the map."
    )
    return advice(cause, "Search wider:", max_shift=_WIDER * reach)


def _command(summary: dict[str, Any], more: tuple[str, ...], changed: dict[str, Any]) -> str:
    """The command of this match, with more images and some options changed."""
    kept = {name: value for name, value in summary["settings"].items() if name not in _NO_OPTION}
    if kept["pose"] == "any" or changed.get("pose") == "any":
        del kept["max_shift"]  # which then has no effect
    images = dict.fromkeys(scene["data"]["path"] or "DATA" for scene in summary["scenes"] or [summary])
    files = [*images, *more, summary["map"]["path"] or "MAP"]
    words = ["superclique", "match", *(f"./{name}" if name.startswith("-") else name for name in files)]
    for name, value in (kept | changed).items():
        values = value if isinstance(value, list) and name in ("band", "decisions") else [value]
        for each in values:
            if isinstance(each, str | int | float) and each is not False and each != _DEFAULTS.get(name):
                text = [] if each is True else [f"{each:g}" if isinstance(each, float) else str(each)]
                words += [f"--{name.replace('_', '-')}", *text]
    return shlex.join([*words, "-o", "retry"])
