"""From seeds to the winding lines of the map's kind that run through them. Lengths are in cells.

Each seed is followed both ways. Of that path, the run with the most evidence is kept. It begins and ends
most readily at a junction.
"""

import numpy as np

from ...arrays import Floats, Ints
from ...compute import inlined
from ...segments.curves import Curves
from ..stretches import STRETCH
from .across import heading_of
from .claims import claim, runs_across, runs_along
from .filtering import OFFSETS, FilteredTile, respond
from .following import BARRED, follow

_LONGEST = 512  # steps to each side of a seed: enough to span a tile
_SHORTEST = 3  # stretches: fewer make no line, by definition
# Chosen on simulated countryside of 0.5 to 10 m.
_STRENGTHS = (1.0, 2.0, 3.5)  # of a line, over the faintest that is sought
_CARRYING_ON, _AT_JUNCTION, _IN_THE_OPEN = 0.0, 1.0, 3.5  # nats that it costs to end there
_PROMISE = 1.0  # nats that a path must show as it is followed; that only saves time
_LEAST = 2.0  # nats that a line must have left
_PLAINEST = 5.0  # standard deviations at which one stretch's response is clipped

_RESPONSE, _INFORMATION, _TOLL = range(3)  # of a path: the first two for a stretch, the last for a vertex


def traced(
    tile: FilteredTile, seeds: Floats, barred: Ints, network: Ints, width: float
) -> tuple[Curves, Floats]:
    """The lines through some seeds, and the response of each of their segments in standard deviations.

    They end most readily on the claims in `network`. None runs along those in `barred`, to which each adds
    its own, the strongest first, within `width` to either side.
    """
    seeds = seeds[np.argsort(-seeds[:, 0], kind="stable")]
    vertices, sizes = np.empty((barred.size, 3)), np.zeros(len(seeds), np.intp)  # mostly untouched
    path, evidence = np.empty((2 * _LONGEST + 1, 2)), np.empty((2 * _LONGEST + 1, 3))
    count = _trace_all(tile, seeds, barred, network, width, path, evidence, vertices, sizes)
    curves = Curves.of_counts(vertices[:count, :2].copy(), sizes[sizes > 0])
    return curves, np.delete(vertices[:count, 2], curves.first[1:] - 1)


@inlined
def _trace_all(
    tile: FilteredTile,
    seeds: Floats,
    barred: Ints,
    network: Ints,
    width: float,
    path: Floats,
    evidence: Floats,
    vertices: Floats,
    sizes: Ints,
) -> int:
    """Fill `vertices` with rows of (x, y, response), and `sizes` with how many each seed gave. Count them."""
    count = 0
    for s in range(len(seeds)):
        x, y, angle = seeds[s, 1], seeds[s, 2], seeds[s, 3]
        if runs_along(barred, x, y, heading_of(angle)):
            continue
        path[_LONGEST, 0], path[_LONGEST, 1], first, last, promise = x, y, _LONGEST, _LONGEST, 0.0
        for way in (-1, 1):
            steps, ratio = follow(tile, barred, x, y, angle, way, path)
            first, last = min(first, _LONGEST + way * steps), max(last, _LONGEST + way * steps)
            promise += ratio
        if promise < _PROMISE:
            continue
        line = path[first : last + 1]
        _smooth(line)
        _weigh(tile, barred, network, line, evidence)
        worth, start, stop = best_run(evidence[: len(line)])
        if worth < _LEAST or not _SHORTEST <= stop - start < len(vertices) - count:
            continue
        stop = _closing(line, start, stop)
        for i in range(start, stop + 1):
            vertices[count, 0], vertices[count, 1] = line[i, 0], line[i, 1]
            if i < stop:
                seen = evidence[i, _INFORMATION] > 0
                vertices[count, 2] = (
                    evidence[i, _RESPONSE] / np.sqrt(evidence[i, _INFORMATION]) if seen else 0
                )
                claim(barred, line[i, 0], line[i, 1], line[i + 1, 0], line[i + 1, 1], width)
            count += 1
        sizes[s] = stop - start + 1
    return count


@inlined
def _closing(line: Floats, start: int, stop: int) -> int:
    """The vertex at which a run comes back to its `start`, if it does so before its `stop`."""
    for i in range(start + _SHORTEST, stop):
        if (line[i, 0] - line[start, 0]) ** 2 + (line[i, 1] - line[start, 1]) ** 2 < STRETCH**2:
            return i
    return stop


@inlined
def _smooth(line: Floats) -> None:
    """Average each inner vertex with its neighbours, by the weights 1, 2, 1, twice."""
    for axis in (0, 1, 0, 1):
        before = line[0, axis]
        for i in range(1, len(line) - 1):
            line[i, axis], before = (before + 2 * line[i, axis] + line[i + 1, axis]) / 4, line[i, axis]


@inlined
def _weigh(tile: FilteredTile, barred: Ints, network: Ints, line: Floats, evidence: Floats) -> None:
    """Fill in the `evidence` along a line."""
    for i in range(len(line) - 1):
        dx, dy = line[i + 1, 0] - line[i, 0], line[i + 1, 1] - line[i, 1]
        x, y, length = line[i, 0] + dx / 2, line[i, 1] + dy / 2, np.sqrt(dx * dx + dy * dy)
        heading, response, information = heading_of(np.arctan2(np.float32(dy), np.float32(dx))), -BARRED, 0.0
        if not runs_along(barred, x, y, heading):
            information = respond(tile, x, y, dx / length, dy / length, heading)
        if information > 0:
            response = min(tile.responses[OFFSETS // 2], _PLAINEST * np.sqrt(information))
        evidence[i, _RESPONSE], evidence[i, _INFORMATION] = response, information
        for vertex in range(i + (i > 0), i + 2):
            x, y = line[vertex, 0], line[vertex, 1]
            carries_on = runs_along(barred, x, y, heading) and runs_along(network, x, y, heading)
            toll = _AT_JUNCTION if runs_across(network, x, y, heading) else _IN_THE_OPEN
            evidence[vertex, _TOLL] = _CARRYING_ON if carries_on else toll


@inlined
def best_run(evidence: Floats) -> tuple[float, int, int]:
    """The greatest log likelihood ratio less tolls, and its first and last vertex (Kadane's algorithm)."""
    best, best_start, best_stop = 0.0, 0, 0
    for strength in _STRENGTHS:
        total, start = -np.inf, 0
        for i in range(len(evidence) - 1):
            if total < -evidence[i, _TOLL]:
                total, start = -evidence[i, _TOLL], i
            total += strength * evidence[i, _RESPONSE] - strength**2 * evidence[i, _INFORMATION] / 2
            if total - evidence[i + 1, _TOLL] > best:
                best, best_start, best_stop = total - evidence[i + 1, _TOLL], start, i + 1
    return best, best_start, best_stop
