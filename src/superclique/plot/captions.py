"""A summary in words. The terminal, the pictures, the report and the notebook all say the same."""

import textwrap
from dataclasses import dataclass
from typing import Any

from .palette import PENS

Summary = dict[str, Any]

LISTED = ("matched", "missing", "new", "review", "unobserved")
_WHOLE = 0.995  # a coverage that rounds to 100 %
_LINE = 100  # characters
_ADVICE = {
    "ambiguous": "Tie points (--ties) or a smaller --max-shift can single out the right pose.",
    "failed": "If both show the same ground, try a larger --max-shift, --pose any, or tie points (--ties).",
}


@dataclass(frozen=True)
class Fact:
    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Total:
    """How much has one status."""

    status: str
    count: str
    length: str
    share: float  # of the length of all five


@dataclass(frozen=True)
class Captions:
    """Without a registration there are no facts and no totals: they would look like findings."""

    verdict: str
    headline: str
    reason: str
    facts: tuple[Fact, ...] = ()
    totals: tuple[Total, ...] = ()
    advice: str = ""


def captions_of(summary: Summary) -> Captions:
    """The words for what `MatchResult.summary` returned."""
    verdict, reason = summary["verdict"], summary["reason"].rstrip(".") + "."
    reason = reason[0].upper() + reason[1:]
    if verdict != "registered":
        return Captions(verdict, verdict.capitalize(), reason, advice=_advice(verdict, summary["settings"]))
    unit, lengths = summary["unit"], summary["lengths"]
    whole = sum(lengths.values()) or 1
    totals = tuple(
        Total(
            status,
            count_text(summary["counts"][status], "line" if status == "new" else "feature"),
            length_text(lengths[status], unit),
            lengths[status] / whole,
        )
        for status in LISTED
    )
    headline = "Registered in part" if summary["coverage"] < _WHOLE else "Registered"
    return Captions(verdict, headline, reason, _facts(summary), totals)


def _advice(verdict: str, settings: dict[str, Any]) -> str:
    """What to try next, other than what has been tried."""
    if "ties" in settings:
        return "Check the tie points and add some, far apart; or change --max-shift."
    if settings.get("pose") == "any":
        return "Two or three tie points (--ties) can settle the pose."
    return _ADVICE[verdict]


def _facts(summary: Summary) -> tuple[Fact, ...]:
    unit, accuracy = summary["unit"], summary["accuracy"]

    def error(label: str, name: str) -> Fact:
        pixels = accuracy[f"{name}_pixels"]
        detail = "" if pixels is None or unit == "px" else f"{pixels:.2f} pixels, "
        return Fact(label, length_text(accuracy[name], unit), f"{detail}on held-out blocks")

    facts = [pose_fact(summary["pose"], unit), error("Error left, RMSE", "rmse"), error("CE90", "ce90")]
    if summary["coverage"] < _WHOLE:
        facts.append(Fact("Registered", f"{100 * summary['coverage']:.0f} %", "of the common ground"))
    return tuple(facts)


def pose_fact(pose: Summary, unit: str) -> Fact:
    """The shift; or the rotation and scale, where the inputs shared no frame to shift in."""
    if pose["shift"] is None:
        detail = f"scaled by {pose['scale']:.4g}" + (", mirrored" if pose["mirrored"] else "")
        return Fact("Rotation found", f"{pose['rotation']:.1f}\N{DEGREE SIGN}", detail)
    x, y = pose["shift"]
    if unit == "m":
        east, north = length_text(abs(x), unit), length_text(abs(y), unit)
        detail = f"{east} {'west' if x < 0 else 'east'}, {north} {'south' if y < 0 else 'north'}"
    else:
        detail = f"{length_text(x, unit)} in x, {length_text(y, unit)} in y"
    return Fact("Shift found", length_text(abs(complex(x, y)), unit), detail)


def length_text(length: float | None, unit: str) -> str:
    """A length to about three figures, such as "1.24 km"."""
    if length is None:
        return "unknown"
    length = round(length, 4) + 0.0  # no exponents, and no minus zero
    if unit == "m" and abs(length) >= 1000:
        length, unit = length / 1000, "km"
    return f"{length:,.0f} {unit}" if abs(length) >= 100 else f"{length:.3g} {unit}"


def plain_lines(summary: Summary) -> str:
    """A few lines for a terminal."""
    captions = captions_of(summary)
    rows = [(fact.label, fact.value, fact.detail) for fact in captions.facts]
    rows += [(PENS[total.status].label, total.length, total.count) for total in captions.totals]
    rivals = [pose_fact(rival, summary["unit"]) for rival in summary["rivals"]]
    rows += [("Rival pose", fact.value, fact.detail) for fact in rivals]
    width = max((len(value) for _, value, _ in rows), default=0)
    return "\n".join(
        textwrap.wrap(f"{captions.headline}. {captions.reason}", _LINE, break_long_words=False)
        + [f"  {label:<18}{value:>{width}}   {detail}" for label, value, detail in rows]
        + [f"  {scene['data']['name']}: {scene['verdict']}" for scene in summary["scenes"]]
        + textwrap.wrap(captions.advice, _LINE, break_on_hyphens=False)
    )


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
