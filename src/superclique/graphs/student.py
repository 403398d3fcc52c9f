"""Kernels for Student's t over nodes' numeric attributes: its scores, its density and its covariance."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import inlined, kernel, vector_kernel

# The least noise, in standard deviations of the attribute: true pairs may agree exactly.
LEAST_NOISE = 1e-4
# Past singling a node out of this many times the graph, agreement counts for only that share. Chosen on words
# of papers and venues of authors, whose exact copies would otherwise overrule all edges.
MOST_TELLING, _PAST_THE_KNEE = 1000.0, 0.2


class Mixture(NamedTuple):
    """Whitened numbers, and the three parts of a pair's likelihood ratio.

    The t has the `log_share`, and peaks at each small node's `log_peak`, to which each column gives its share
    of the `information`. An exact equal adds the small node's `copy`, and every pair has `stray`.
    """

    small: Floats
    large: Floats
    log_peak: Floats
    information: Floats
    freedom: int
    log_share: float
    copy: Floats
    stray: float


@inlined
def _squared(first: Floats, row: int, second: Floats, other: int) -> float:
    total = 0.0
    for column in range(first.shape[1]):
        total += (first[row, column] - second[other, column]) ** 2
    return total


@vector_kernel
def scatter_step(
    differences: Floats,
    probability: Floats,
    whiten: Floats,
    freedom: int,
    old: Floats,
    trust: float,
    doubt: float,
) -> Floats:
    """One step of EM, with the correlations shrunk by `doubt`. `trust` more pairs have the squares `old`."""
    size = len(old)
    scatter, counts, filled = np.zeros((size, size)), np.full(size, trust), np.empty(size)
    for pair in range(len(differences)):
        columns, squared = 0, 0.0
        for row in range(size):
            present, white = not np.isnan(differences[pair, row]), 0.0
            filled[row], columns = differences[pair, row] if present else 0.0, columns + present
            for column in range(row + 1):
                white += whiten[row, column] * filled[column]
            squared += white**2
        weight = probability[pair] * (freedom + columns) / (freedom + squared)
        for row in range(size):
            counts[row] += 0.0 if np.isnan(differences[pair, row]) else weight
            weighted = weight * filled[row]
            for column in range(row + 1):
                scatter[row, column] += weighted * filled[column]
    for row in range(size):
        for column in range(row):
            scatter[row, column] = scatter[column, row] = scatter[row, column] * (1 - doubt) / counts[row]
        scatter[row, row] = (scatter[row, row] + old[row]) / counts[row] + LEAST_NOISE**2
    return scatter


@kernel
def least_gaps(sample: Floats, large: Floats) -> Floats:
    """The distance from each of the sample to the nearest that is not its exact equal."""
    gaps = np.empty(len(sample))
    for row in range(len(sample)):
        least = np.inf
        for other in range(len(large)):
            least = min(least, _squared(sample, row, large, other) or np.inf)
        gaps[row] = np.sqrt(least) if least < np.inf else 0.0
    return gaps


@kernel
def log_densities(
    start: int, stop: int, places: Floats, sample: Floats, freedom: int, density: Floats
) -> None:
    """The log of the kernel's mean over the sample, but for the nearest, which may be the partner."""
    power, base = freedom + sample.shape[1], np.empty(len(sample))
    for row in range(start, stop):
        nearest, least, second = 0, np.inf, 1e300
        for other in range(len(sample)):
            base[other] = 1 + _squared(places, row, sample, other) / freedom
            if base[other] < least:
                nearest, least, second = other, base[other], min(least, second)
            else:
                second = min(second, base[other])
        # Terms are relative to the largest, as in many dimensions all would underflow.
        base[nearest], total = np.inf, 1e-300
        for value in base:
            total += np.sqrt(second / value) ** power
        density[row] = np.log(total / len(sample)) - power / 2 * np.log(second)


@kernel
def numeric_scores(start: int, stop: int, mixture: Mixture, small: Ints, large: Ints, score: Floats) -> None:
    size, freedom, knee = len(mixture.information), mixture.freedom, np.log(MOST_TELLING * len(mixture.large))
    for pair in range(start, stop):
        row, other = small[pair], large[pair]
        squared, columns, information = _squared(mixture.small, row, mixture.large, other), size, 1.0
        ratio = mixture.stray + (mixture.copy[row] if squared == 0 else 0.0)
        if np.isnan(squared):
            squared, columns, information = 0.0, 0, 0.0
            for column in range(size):
                difference = mixture.small[row, column] - mixture.large[other, column]
                if not np.isnan(difference):
                    squared, columns = squared + difference**2, columns + 1
                    information += mixture.information[column]
        log_t = information * mixture.log_peak[row] - (freedom + columns) / 2 * np.log(1 + squared / freedom)
        # With a gap, no pair can be seen to be a copy, and the t stands for those too.
        log_t += mixture.log_share if columns == size else np.log(1 - mixture.stray)
        log_t = min(log_t, knee + _PAST_THE_KNEE * (log_t - knee))
        score[pair] = log_t if log_t > 40 else np.log(ratio + np.exp(log_t))
