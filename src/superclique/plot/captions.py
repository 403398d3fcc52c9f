"""A summary in words. The terminal, the pictures, the report and the notebook all say the same."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .advice import advice_for
from .palette import PENS

if TYPE_CHECKING:
    import pandas

Summary = dict[str, Any]

LISTED = ("matched", "missing", "gap", "new", "review", "unobserved")
# These are judgements, which choose only the words.
_WHOLE = 0.995  # a coverage that rounds to 100 %
_LINE = 100  # characters
_UNDECIDED = 0.25  # of the observed length; with more under review, the result says too little
_MOST_MISFITS = 10  # lines in a terminal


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
    share: float  # of the length of all


@dataclass(frozen=True)
class Captions:
    """Without a registration there are no facts and no totals: they would look like findings."""

    verdict: str
    headline: str
    plainly: str
    reason: str
    estimates: tuple[Fact, ...] = ()
    facts: tuple[Fact, ...] = ()
    totals: tuple[Total, ...] = ()
    advice: str = ""
    command: str = ""


def captions_of(summary: Summary) -> Captions:
    """The words for what `MatchResult.summary` returned."""
    verdict, reason = summary["verdict"], summary["reason"].rstrip(".") + "."
    reason = reason[0].upper() + reason[1:]
    if verdict != "registered":
        advice = advice_for(summary)
        plainly = f"Do not use this result: nothing was judged. {advice.cause}"
        return Captions(
            verdict, verdict.capitalize(), plainly, reason, advice=advice.remedy, command=advice.command
        )
    unit, lengths = summary["unit"], summary["lengths"]
    whole = sum(lengths.values()) or 1
    totals = tuple(
        Total(
            status,
            count_text(summary["counts"][status], {"new": "line", "gap": "gap"}.get(status, "feature")),
            length_text(lengths[status], unit),
            lengths[status] / whole,
        )
        for status in LISTED
    )
    headline = "Registered in part" if summary["coverage"] < _WHOLE else "Registered"
    return Captions(
        verdict, headline, _plainly(summary), reason, _estimates(summary), _facts(summary), totals
    )


def _plainly(summary: Summary) -> str:
    """Whether to trust a registered match, for a reader without statistics."""
    lengths, what = summary["lengths"], "image" if "rows" in summary["data"] else "data"
    what += "s" if what == "image" and summary["scenes"] else ""
    within = length_text(float(f"{summary['accuracy']['ce90'] or 0:.2g}"), summary["unit"])
    where = "" if summary["coverage"] >= _WHOLE else f" on {100 * summary['coverage']:.0f} % of the ground"
    sentences = [
        f"You can trust how the map lies on the {what}{where}: nine places in ten are right to {within}."
    ]
    if (summary["accuracy"]["ce90"] or 0) > 2 * summary["tolerance"]:  # a line may then miss its own hedge
        sentences = [f"Take care: the map fits the {what}{where}, but only roughly: to {within}."]
    if where:
        sentences.append("The rest is not judged.")
    undecided = lengths["review"] / (lengths["review"] + lengths["matched"] + lengths["missing"] or 1)
    if undecided > _UNDECIDED:
        more = "; more dates would help" if what != "data" else ""
        sentences.append(
            f"But of {100 * undecided:.0f} % of the map, the {what} cannot tell whether it is there{more}."
        )
    return " ".join([*sentences, "A loss or a new line is a reason to go and look, not proof."])


def _estimates(summary: Summary) -> tuple[Fact, ...]:
    """The lengths gone and new, which count what is too faint to be listed."""
    totals, unit = summary["totals"], summary["unit"]
    return tuple(
        Fact(
            f"{name.capitalize()}, estimated",
            length_text(totals[name], unit),
            f"95 % sure: {range_text(totals, name, unit)}",
        )
        for name in ("gone", "new")
    )


def range_text(totals: Summary, name: str, unit: str) -> str:
    return f"{length_text(totals[f'{name}_low'], unit)} to {length_text(totals[f'{name}_high'], unit)}"


def date_texts(dates: "pandas.Index") -> list[str]:
    """The columns of a timeline: days, or the numbers of undated images."""
    if dates.dtype.kind != "M":
        return [f"image {number + 1}" for number in dates]
    days = dates.strftime("%Y-%m-%d").fillna("")
    return list(days if days.is_unique else dates.strftime("%Y-%m-%d %H:%M"))


def misfit_lines(decisions: list[Summary]) -> list[str]:
    """How many decisions hold, and those that no longer fit."""
    misfits = [each for each in decisions if each["outcome"] == "misfit"]
    stale = f", of which {len(misfits):,} no longer fit{'s' * (len(misfits) == 1)}" if misfits else ""
    lines = [f"{count_text(len(decisions), 'decision')}{stale}."]
    for each in misfits[:_MOST_MISFITS]:
        lines.append(f"  {each['change']} {each['map_id'] or 'line'}, {each['decision']}: {each['reason']}")
    return [*lines, *(["  ..."] if len(misfits) > _MOST_MISFITS else [])] if decisions else []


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
    rows += [(fact.label, fact.value, fact.detail) for fact in captions.estimates]
    rivals = [pose_fact(rival, summary["unit"]) for rival in summary["rivals"]]
    rows += [("Rival pose", fact.value, fact.detail) for fact in rivals]
    width = max((len(value) for _, value, _ in rows), default=0)
    return "\n".join(
        textwrap.wrap(f"{captions.headline}. {captions.plainly}", _LINE, break_long_words=False)
        + [f"  {label:<18}{value:>{width}}   {detail}" for label, value, detail in rows]
        + _scene_lines(summary["scenes"])
        + misfit_lines([each for each in summary["decisions"] if each["outcome"] != "waiting"])
        + textwrap.wrap(captions.advice, _LINE, break_on_hyphens=False)
        + ([f"  {captions.command}"] if captions.command else [])
    )


def _scene_lines(scenes: list[Summary]) -> list[str]:
    others = [scene for scene in scenes if scene["verdict"] != "registered"]
    count = [f"{len(scenes) - len(others)} of {len(scenes)} images registered."] if scenes else []
    return count + [f"  {scene['data']['name']}: {scene['verdict']}" for scene in others]


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
