"""Line scenes: a map, and the segments that a faulty detector reports of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Floats, Ints, ranges
from ...relations.junctions import find_junctions
from ...segments.geometry import lengths, points_along
from .damage import LineDamage
from .distortion import Distortion, draw_distortion
from .fields import nearest_square
from .landscape import collinear_ends, generators, landscape, scatter_beside

# These define the detector and the truth.
IN_A_ROW = np.radians(2.0)  # two lines that meet at no more than this angle can be detected as one
SHORTEST_FRAGMENT = 0.3  # as a share of the median line
ROUNDING = 1e-4  # of the median line: ends that are closer are one junction
SLIGHT_OVERLAP = 0.1  # a fragment that covers less of itself with a line is not paired with it


@dataclass(frozen=True)
class LineScene:
    """Detected segments, their map, and which is which."""

    data: Floats  # (n, 2, 2)
    map: Floats  # (m, 2, 2)
    truth: Ints  # (k, 2) the true pairs, sorted: row of the data, row of the map; many-to-many
    distortion: Distortion
    damage: LineDamage

    def error(self, to_map: Callable[[Floats], Floats]) -> float:
        """The root mean square error of an estimated `to_map`, at the middles of the detected lines."""
        return self.distortion.error(to_map, self.map[self.truth[:, 1]].mean(axis=1))

    def f1(self, pairs: Any) -> float:
        """The F1 score of claimed pairs, (k, 2): row of the data, row of the map."""
        claimed, true = (set(map(tuple, np.asarray(rows).tolist())) for rows in (pairs, self.truth))
        return 2 * len(claimed & true) / (len(claimed) + len(true)) if claimed or true else 1.0


def simulate_lines(reference: Any = 2000, *, seed: int = 0, **damage: Any) -> LineScene:
    """Detect the lines of a map as a poor detector would: moved, broken, missed and among clutter.

    Parameters
    ----------
    reference : int, (m, 2, 2) array, GeoDataFrame or path
        A number of generated hedges, or your own map.
    seed : int
        The same seed gives the same scene.
    **damage
        Any of `LineDamage`'s parameters, such as `clutter`, `missed` and `noise`.

    Returns
    -------
    LineScene
        The segments `data` and `map`, and the `truth`: (k, 2) pairs of their rows. `f1(pairs)` and
        `error(to_map)` score a match.

    Examples
    --------
    The grouping paper's counts: 95 segments, of which 23 have a partner among the 30 lines of the map.

    >>> import superclique
    >>> scene = superclique.simulate_lines(30)
    >>> len(scene.data), len(scene.truth), len(scene.map)
    (95, 23, 30)
    """
    settings = LineDamage(**damage)
    for_choice, for_shape, for_clutter, for_pose, for_drawing = generators(seed, 5)
    lines, _ = landscape(reference, seed)
    observed = _observed(lines, settings.coverage, for_choice)
    found = for_choice.permutation(observed)[round(settings.missed * len(observed)) :]

    runs, members, joint = _merge_in_rows(lines[found], settings.merged, for_shape)
    run, shares = _fragments(runs, settings, for_shape)
    true = _jitter(points_along(runs[run], shares), settings.noise, for_shape)
    false = scatter_beside(lines[observed], settings.clutter_count(len(true)), for_clutter)

    # Neither the order of the rows nor the direction of a segment may give the answer away.
    row = for_clutter.permutation(len(true) + len(false))
    data = np.concatenate([true, false])[np.argsort(row)]
    data = np.where(for_clutter.random((len(data), 1, 1)) < 0.5, data, data[:, ::-1])

    before_joint = np.clip((joint[run] - shares[:, 0]) / (shares[:, 1] - shares[:, 0]), 0, 1)
    fragment, member = np.nonzero(np.column_stack([before_joint, 1 - before_joint]) > SLIGHT_OVERLAP)
    truth = np.column_stack([row[fragment], found[members[run[fragment], member]]])
    distortion = draw_distortion(settings, lines[observed].mean(axis=(0, 1)), for_pose)
    drawn = _roughly(lines, settings.roughness, for_drawing)
    return LineScene(distortion.to_data(data), drawn, truth[np.lexsort(truth.T[::-1])], distortion, settings)


def _roughly(lines: Floats, roughness: float, rng: np.random.Generator) -> Floats:
    """The lines as a careless hand draws them: they still meet, but each junction is off on its own."""
    if not roughness:
        return lines
    typical = np.median(lengths(lines))
    junctions = find_junctions(lines, float(ROUNDING * typical))
    return lines + rng.normal(0, roughness * typical, (len(junctions), 2))[junctions.of_ends]


def _observed(lines: Floats, coverage: float, rng: np.random.Generator) -> Ints:
    """The rows of the lines in a random square that holds the share `coverage` of them."""
    low, high = lines.min(axis=(0, 1)), lines.max(axis=(0, 1))
    centre = (low + high) / 2 + (high - low) * (1 - np.sqrt(coverage)) * rng.uniform(-0.5, 0.5, 2)
    return nearest_square(lines, centre, max(1, round(coverage * len(lines))))


def _merge_in_rows(lines: Floats, chance: float, rng: np.random.Generator) -> tuple[Floats, Ints, Floats]:
    """Runs of one line or two: their segments, their lines (r, 2), and the share where the first ends."""
    ends = collinear_ends(lines, IN_A_ROW) if chance else np.empty((0, 2), int)
    ends = rng.permutation(ends[rng.random(len(ends)) < chance])
    first_use = np.unique(ends // 2, return_index=True)[1]  # a line joins one neighbour at most
    ends = ends[np.isin(np.arange(ends.size), first_use).reshape(-1, 2).all(axis=1)]
    single = np.setdiff1d(np.arange(len(lines)), ends // 2)
    length = lengths(lines)[ends // 2]
    return (
        np.concatenate([lines[single], lines.reshape(-1, 2)[ends ^ 1]]),
        np.concatenate([np.column_stack([single, single]), ends // 2]),
        np.concatenate([np.ones(len(single)), length[:, 0] / length.sum(axis=1)]),
    )


def _fragments(runs: Floats, damage: LineDamage, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Each fragment's run, and the two shares of that run between which it lies."""
    length = lengths(runs)
    shortest = SHORTEST_FRAGMENT * np.median(length[length > 0]) if length.any() else 1.0
    wanted = rng.integers(damage.fragments, size=len(runs)) + 1
    counts = np.clip(length // shortest, 1, wanted).astype(int)
    run, rank = ranges(0, counts)
    start = np.where(rank > 0, rank + rng.uniform(-0.25, 0.25, len(run)), 0) / counts[run]
    stop = np.where(rank + 1 < counts[run], np.roll(start, -1), 1)
    lost = rng.uniform(0, damage.trim, (2, len(run))) * (stop - start)
    return run, np.column_stack([start + lost[0], stop - lost[1]])


def _jitter(segments: Floats, noise: float, rng: np.random.Generator) -> Floats:
    """Move each end across its segment by a normal error."""
    angle = np.arctan2(*(segments[:, 1] - segments[:, 0]).T[::-1])
    normal = np.column_stack([-np.sin(angle), np.cos(angle)])
    return segments + rng.normal(0, noise, (len(segments), 2, 1)) * normal[:, None]
