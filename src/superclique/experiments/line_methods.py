"""The layers of `match` that a sweep of line scenes compares, and one trial of them all on one scene."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError
from .methods import Trial, measure
from .simulate import LineScene, simulate_lines

TITLES = {
    "unary": "Point-set likelihood",
    "fixed": "With supercliques",
    "integrated": "With supercliques and regrouping",
}


def run_line_trial(trial: Trial) -> dict[str, dict[str, float]]:
    """The `MEASURES` of each method. A scene that does not register has no pairs."""
    scene, outcome = simulate_lines(trial.size, seed=trial.seed, **trial.damage), {}
    matchers: dict[str, Callable] = {name: partial(_matched, method=name) for name in trial.methods}
    for name, matcher in (matchers | dict(trial.matchers)).items():
        start = time.perf_counter()
        pairs = matcher(scene.data, scene.map)
        seconds = time.perf_counter() - start
        outcome[name] = {"seconds": seconds} | measure(
            _checked(pairs, scene, name), scene.truth, len(scene.data)
        )
    return outcome


def _matched(data: Floats, model: Floats, method: Any) -> Ints:
    from ..maps.match import match

    return match(data, model, method=method).pairs[["data_id", "map_id"]].to_numpy()


def _checked(pairs: Any, scene: LineScene, name: str) -> Ints:
    rows = np.asarray(pairs if len(pairs) else np.empty((0, 2), int))
    sizes = len(scene.data), len(scene.map)
    if rows.shape[1:] != (2,) or rows.dtype.kind not in "iu" or (rows < 0).any() or (rows >= sizes).any():
        raise InputError(f"the matcher {name!r} must return (k, 2) rows of the data and of the map")
    return rows
