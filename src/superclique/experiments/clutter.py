"""How much damage does each method survive? A sweep of one parameter over repeated trials."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from functools import cache, partial
from typing import Any

import pandas as pd

from ..errors import InputError, LimitError
from ..io.paths import PathLike, as_path
from ..io.spreadsheet import write_csv
from ..io.staging import whole_folder
from ..io.tiles import stream_tasks
from ..progress import Progress
from . import journal, line_methods
from . import methods as point_methods
from .attributes import MAX_PAIRS
from .line_methods import run_line_trial
from .methods import MEASURES, Trial, run_trial
from .results import SETTINGS, check_folder, described, mean_with_band, write_settings
from .simulate import LineDamage, PointDamage
from .simulate.damage import check_range

NAMES = ("trials.csv", "summary.csv", "curves.png", SETTINGS)
# For each parameter, chosen to run from harmless to where most methods fail.
USUAL_VALUES: dict[str, Sequence[Any]] = {
    "clutter": (0, 0.25, 0.5, 0.65, PointDamage.clutter, 0.85, 0.9),
    "missed": (0, 0.1, 0.25, 0.4, 0.55, 0.7),
    "noise": (0, 2, 5, 10, 20, 40),
    "attribute_noise": (0.03, 0.06, 0.12, 0.2, 0.3, 0.5),
    "attributes": (1, 2, 3, 4),
    "warp": (0, 25, 50, 100, 150),
    "wavelength": (500, 1000, 3000, 10_000),
    "shift": (0, 100, 1000, 10_000),
    "rotation": (0, 45, 90, 135, 180),
    "scale": (0.25, 0.5, 1, 2, 4),
    "mirror": (0, 1),
    "roughness": (0, 0.1, 0.2, 0.3, 0.4),
    "fragments": (1, 2, 3, 4),
    "trim": (0, 0.05, 0.1, 0.2, 0.3),
    "merged": (0, 0.25, 0.5, 1),
    "coverage": (0.25, 0.5, 1),
}
MOST_TRIALS = 100_000  # a limit; each seed has so many scenes of its own
# Trials handed to the workers ahead of the one that is awaited: enough for a large machine.
_AHEAD = 256


@dataclass(frozen=True)
class SceneKind:
    """What is swept: the class of its damage, its usual `size` and `damage`, and its methods' titles."""

    parameters: type[PointDamage | LineDamage]
    size: int
    damage: dict[str, Any]
    titles: dict[str, str]
    run: Callable[[Trial], dict[str, dict[str, float]]]


# By judgement: a survey that finds most lines to their ends, some broken or run together, on a rough map.
_SURVEY = {"missed": 0.15, "clutter": 0.3, "trim": 0.02, "fragments": 2, "merged": 0.3, "roughness": 0.2}
SCENES = {
    "points": SceneKind(PointDamage, 30, {}, point_methods.TITLES, run_trial),
    "lines": SceneKind(LineDamage, 300, _SURVEY, line_methods.TITLES, run_line_trial),
}


@dataclass(frozen=True)
class Sweep:
    """A row for each trial and method; and for each value and method, the means with their 95 % bands."""

    parameter: str
    trials: pd.DataFrame
    summary: pd.DataFrame

    def __str__(self) -> str:
        f1 = self.summary.pivot_table("f1", "method", self.parameter, sort=False)
        return "Mean F1\n" + f1.rename(columns="{:.3g}".format).round(2).to_string()


def clutter_experiment(
    folder: PathLike,
    *,
    scene: str = "points",
    parameter: str = "clutter",
    values: Sequence[float] | None = None,
    damage: Mapping[str, float] | None = None,
    size: int | None = None,
    trials: int = 30,
    methods: Sequence[str] | None = None,
    matchers: Mapping[str, Callable] | None = None,
    seed: int = 0,
    overwrite: bool = False,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Sweep one kind of damage, measure each method at each value, and write tables and curves.

    All methods meet the same scenes. The same call resumes an interrupted sweep.

    Parameters
    ----------
    folder : path
        Where the results go.
    scene : {"points", "lines"}
        The engine's methods on attributed points, or the layers of `match` on lines.
    parameter : str
        A parameter of `simulate_points` or `simulate_lines`, which takes each of `values` in turn.
    values : sequence of float, optional
        By default a usual range.
    damage : dict, optional
        The other parameters.
    size : int, optional
        The number of model points or map lines: by default 30 or 300.
    trials : int
        The number of scenes for each value.
    methods : sequence of str, optional
        Run only these.
    matchers : dict, optional
        Your own, by name. For points, ``matcher(data, model)`` gets networkx graphs whose nodes have `pos`
        and `value`, and returns {data node: model node}. For lines it gets two (n, 2, 2) arrays, and returns
        (k, 2) pairs of rows.
    seed, overwrite, executor, progress
        Which scenes are drawn; whether results may be replaced; where trials run; and who is told.

    Returns
    -------
    Sweep
        The tables `trials` and `summary`.

    References
    ----------
    The grouping paper, on integrating perceptual grouping with relational matching: see docs/method.md.

    Examples
    --------
    >>> import superclique, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sweep = superclique.clutter_experiment(folder, values=[0.5], trials=2, methods=["unary"])
    >>> sweep.summary["method"].tolist()
    ['unary']
    """
    if scene not in SCENES:
        raise InputError(f"scene must be one of {', '.join(SCENES)}, not {scene!r}")
    kind = SCENES[scene]
    size = kind.size if size is None else size
    for name, value, least in (("size", size, 1), ("trials", trials, 2), ("seed", seed, 0)):
        check_range(name, value, least, MOST_TRIALS if name == "trials" else float("inf"), whole=True)
    size, trials, seed, matchers = int(size), int(trials), int(seed), dict(matchers or {})
    damages = _damages(kind, parameter, values, dict(damage or {}), size)
    methods = _methods(kind, methods, matchers)
    check_folder(folder, NAMES, overwrite)

    settings = {"parameter": parameter, "size": size, "trials": trials, "seed": seed}
    settings = described("clutter", settings | {"methods": [*methods, *matchers], "damage": damages})
    # A trial's scene depends on its number alone, so that the curves differ by the parameter and not by luck.
    seeds = range(seed * MOST_TRIALS, seed * MOST_TRIALS + trials)
    tasks = [Trial(size, number, each, methods, matchers) for each in damages for number in seeds]
    record = journal.Journal(as_path(folder, "The output") / journal.NAME)
    outcomes = _run(scene, tasks, record.resume(settings, matchers, overwrite), record, executor, progress)

    table = pd.DataFrame(
        [
            {parameter: float(task.damage[parameter]), "seed": task.seed, "method": method} | measures
            for task, outcome in zip(tasks, outcomes, strict=True)
            for method, measures in outcome.items()
        ],
        columns=[parameter, "seed", "method", *MEASURES],
    )
    sweep = Sweep(parameter, table, mean_with_band(table, [parameter, "method"], MEASURES))
    _write(kind, sweep, settings, folder, overwrite)
    record.path.unlink()
    return sweep


def _damages(
    kind: SceneKind, parameter: str, values: Sequence[Any] | None, fixed: dict[str, Any], size: int
) -> list[dict[str, Any]]:
    """The checked and complete damage at each value."""
    known = [field.name for field in fields(kind.parameters)]
    for name in (parameter, *fixed):
        if name not in known:
            raise InputError(f"{name!r} is no damage parameter; choose from {', '.join(known)}")
    if parameter in fixed:
        raise InputError(f"{parameter} is the parameter that is swept, so it cannot also be set")
    values = USUAL_VALUES[parameter] if values is None else values
    damages = {kind.parameters(**kind.damage | fixed | {parameter: value}) for value in values}
    if not damages:
        raise InputError("a sweep needs at least one value")
    for damage in damages if kind.parameters is PointDamage else ():
        found = size - round(damage.missed * size)
        if (pairs := size * (found + damage.clutter_count(found))) > MAX_PAIRS:
            raise LimitError(f"a scene would have {pairs:,} pairs of nodes; a sweep allows {MAX_PAIRS:,}")
    return sorted(map(asdict, damages), key=lambda damage: damage[parameter])


def _methods(
    kind: SceneKind, methods: Sequence[str] | None, matchers: Mapping[str, Callable]
) -> tuple[str, ...]:
    methods = tuple(kind.titles) if methods is None else methods
    if set(methods) - set(kind.titles) or not (methods or matchers):
        raise InputError(f"methods must be some of {', '.join(kind.titles)}; got {methods!r}")
    for name, matcher in matchers.items():
        if not isinstance(name, str) or name in kind.titles or not callable(matcher):
            raise InputError(f"the matcher {name!r} must be a function, under a name that no method has")
    return tuple(dict.fromkeys(methods))


def _run(
    scene: str,
    tasks: list[Trial],
    outcomes: list[Any],
    record: journal.Journal,
    executor: Executor | None,
    progress: Progress | None,
) -> list[Any]:
    """Run the tasks beyond those whose `outcomes` are known, and record each."""
    _warm_up(scene, tasks[0].methods)  # here first, so that workers find the kernels compiled
    stream = stream_tasks(partial(_timed_trial, scene), tasks[len(outcomes) :], executor, ahead=_AHEAD)
    with closing(stream):
        for outcome in stream:
            record.add(outcome)
            outcomes.append(outcome)
            if progress is not None:
                progress("running trials", len(outcomes), len(tasks))
    return outcomes


def _timed_trial(scene: str, trial: Trial) -> dict[str, dict[str, float]]:
    _warm_up(scene, trial.methods)
    return SCENES[scene].run(trial)


@cache
def _warm_up(scene: str, methods: tuple[str, ...]) -> None:
    """Once in each process, so that no trial's time includes loading the kernels."""
    kind = SCENES[scene]
    kind.run(Trial(kind.size, 0, kind.damage, methods, {}))


def _write(
    kind: SceneKind, sweep: Sweep, settings: dict[str, Any], folder: PathLike, overwrite: bool
) -> None:
    from ..plot.curves import draw_sweep

    titled = sweep.summary.assign(method=sweep.summary["method"].replace(kind.titles))
    paper = PointDamage.clutter if (kind.parameters, sweep.parameter) == (PointDamage, "clutter") else None
    with whole_folder(folder, NAMES, overwrite=overwrite) as stage:
        write_csv(sweep.trials, stage / "trials.csv")
        write_csv(sweep.summary, stage / "summary.csv")
        draw_sweep(titled, sweep.parameter, paper).savefig(stage / "curves.png")
        write_settings(stage, settings)
