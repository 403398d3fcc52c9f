"""Figure 1 of the point-set paper: how well targets are recognised as an unknown shift grows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..catalogue.point_sets import PointSets, gather_sets
from ..compute import in_threads
from ..errors import InputError
from ..io.paths import PathLike
from ..io.spreadsheet import write_csv
from ..io.staging import whole_folder
from ..points.model import DETECTION
from ..progress import Progress
from .results import SETTINGS, check_folder, described, mean_with_band, write_settings
from .simulate.damage import FAR, check_range
from .targets import CHIP_SIDE, Targets, mstar_targets, simulated_targets

NAMES = ("accuracy.csv", "accuracy.png", SETTINGS)
SHIFTS = (0.0, 1.0, 2.0, 3.0, 5.0)  # pixels, chosen to reach where a start from zero has failed
# The paper's model: a variance of 1/2 for each coordinate, and three false alarms in a chip.
_NOISE = np.sqrt(0.5)
_FALSE_ALARM_DENSITY = 3 / CHIP_SIDE**2
# The Bayes prior is the added shift and the chips' own centring, which the paper puts at under a pixel.
_CENTRING = 0.7
_CLASSIFIERS = (
    ("no translation", "none"),
    ("maximum likelihood", "zero"),
    ("Bayes", "zero"),
    ("maximum likelihood", "global"),
    ("Bayes", "global"),
)


@dataclass(frozen=True)
class Recognition:
    """The share `correct`, with its 95 % band, for each added `shift`, `classifier` and `start`."""

    source: str
    table: pd.DataFrame

    def __str__(self) -> str:
        percent = 100 * self.table.pivot_table("correct", ["classifier", "start"], "shift", sort=False)
        return f"Percent correct on {self.source}\n{percent.round(1).to_string()}"


def translation_experiment(
    folder: PathLike,
    *,
    mstar: PathLike | None = None,
    shifts: Sequence[float] = SHIFTS,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Recognition:
    """Repeat the point-set paper's experiment: classify targets that have been moved by unknown shifts.

    Parameters
    ----------
    folder : path
        Where the table and its plot go.
    mstar : path, optional
        A folder with MSTAR's Phoenix files at 15 and 17 degrees, or with 15deg.npz and 17deg.npz that hold
        `magnitude` and `label`. By default the targets are simulated.
    shifts : sequence of float
        The standard deviations of the Gaussian shifts, in pixels.
    seed : int
        The same seed gives the same figures.
    overwrite : bool
        Whether earlier results may be replaced.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.

    Returns
    -------
    Recognition
        Its `table` has the share `correct`, with a 95 % band, for each `shift`, `classifier` and `start`.

    References
    ----------
    Dogan and Moses, "Bayesian point set matching of scattering features with application to object
    recognition".

    Examples
    --------
    >>> import superclique
    >>> table = superclique.translation_experiment("translation", shifts=[0]).table
    >>> bool(table["correct"].max() > 0.5)
    True
    """
    from ..plot.curves import draw_translation

    check_range("seed", seed, 0, whole=True)
    for shift in shifts:
        check_range("a shift", shift, 0, FAR)
    if not len(shifts):
        raise InputError("the experiment needs at least one shift")
    check_folder(folder, NAMES, overwrite)
    shifts, rng = sorted(set(map(float, shifts))), np.random.default_rng(int(seed))
    targets = simulated_targets(rng) if mstar is None else mstar_targets(mstar)
    directions, runs = rng.standard_normal((len(targets.queries), 2)), []
    for shift in shifts:
        for classifier, start in _CLASSIFIERS:
            correct = _classify(targets, _hypotheses(targets, classifier, shift), shift * directions, start)
            runs.append(
                pd.DataFrame({"shift": shift, "classifier": classifier, "start": start, "correct": correct})
            )
            if progress is not None:
                progress("classifying", len(runs), len(shifts) * len(_CLASSIFIERS))
    table = mean_with_band(pd.concat(runs), ["shift", "classifier", "start"], ["correct"])

    settings = {"targets": targets.source, "queries": len(directions), "shifts": shifts, "seed": int(seed)}
    with whole_folder(folder, NAMES, overwrite=overwrite) as stage:
        write_csv(table, stage / "accuracy.csv")
        draw_translation(table, targets.source).savefig(stage / "accuracy.png")
        write_settings(stage, described("translation", settings))
    return Recognition(targets.source, table)


def _hypotheses(targets: Targets, classifier: str, shift: float) -> PointSets:
    options = {
        "noise": _NOISE,
        "max_shift": 0 if classifier == "no translation" else None,
        "shift_prior": np.hypot(shift, _CENTRING) if classifier == "Bayes" else None,
    }
    return gather_sets(targets.catalogue, DETECTION, _FALSE_ALARM_DENSITY, options)


def _classify(targets: Targets, hypotheses: PointSets, moves: Floats, start: str) -> Floats:
    """Whether each moved query's likeliest hypothesis has its class. A tie is shared out evenly."""
    starts = None if start == "global" else np.zeros((targets.shortlists.shape[1], 2))

    def correct(query: int) -> float:
        shortlist = targets.shortlists[query]
        scores = hypotheses.score(targets.queries[query] + moves[query], shortlist, starts)[0]
        best = shortlist[scores >= scores.max() - 1e-9]
        return float(np.mean(targets.catalogue_labels[best] == targets.query_labels[query]))

    return np.array(in_threads(correct, range(len(moves))))
