"""Targets for the translation experiment, as the point-set paper prepares them: MSTAR's, or simulated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..catalogue.correlation import unit_rows
from ..errors import InputError
from ..io.archives import read_archive
from ..io.chips import find_chips, read_chip
from ..io.paths import PathLike
from ..radar.peaks import scattering_peaks

# The paper keeps the ten highest peaks, and tests the five likeliest poses of each class.
PEAKS, POSES_TESTED = 10, 5
CATALOGUE_DEPRESSION, QUERY_DEPRESSION = 15, 17
# Chips are cut to their central square of this side, which MSTAR's vehicles fit into.
CHIP_SIDE = 88

# Simulated vehicles, by judgement, to resemble MSTAR's.
# In pixels: half their length and width, and the noise of a peak and of the centring.
_CLASSES, _SCATTERERS, _HALF_SIZE = 10, 40, (17.0, 8.0)
_POSITION_NOISE, _CENTRING_NOISE = 0.7, 0.5
_POSE_STEP, _QUERIES = 2.0, 1000
# A scatterer's log amplitude is a wave over azimuth, with up to this many periods, plus this much noise.
_LOBES, _SCINTILLATION = 8, 0.7


@dataclass(frozen=True)
class Targets:
    """Peaks (x, y) and labels of a catalogue and of queries, and the hypotheses that each query meets."""

    source: str
    catalogue: list[Floats]
    catalogue_labels: NDArray[Any]
    queries: list[Floats]
    query_labels: NDArray[Any]
    shortlists: Ints


def simulated_targets(rng: np.random.Generator) -> Targets:
    """Vehicles whose scatterers brighten and fade with azimuth. The prescreen is taken to find the pose."""
    places = (rng.uniform(-1, 1, (_CLASSES, _SCATTERERS, 2)) * _HALF_SIZE) @ np.array([1, 1j])
    lobes, phases = rng.integers(1, _LOBES + 1, places.shape), rng.uniform(0, 2 * np.pi, places.shape)

    def view(label: np.integer[Any], azimuth: float) -> Floats:
        brightness = np.cos(lobes[label] * azimuth + phases[label]) + rng.normal(
            0, _SCINTILLATION, _SCATTERERS
        )
        turned = places[label, np.argsort(-brightness)[:PEAKS]] * np.exp(1j * azimuth)
        noise = rng.normal(0, _POSITION_NOISE, (PEAKS, 2)) + rng.normal(0, _CENTRING_NOISE, 2)
        return np.column_stack([turned.real, turned.imag]) + noise

    poses = np.radians(np.arange(0, 360, _POSE_STEP))
    labels, poses = np.repeat(np.arange(_CLASSES), len(poses)), np.tile(poses, _CLASSES)
    query_labels, azimuths = rng.integers(_CLASSES, size=_QUERIES), rng.uniform(0, 2 * np.pi, _QUERIES)
    shortlists = _likeliest(np.cos(azimuths[:, None] - poses), labels)
    catalogue, queries = list(map(view, labels, poses)), list(map(view, query_labels, azimuths))
    return Targets("simulated scatterers", catalogue, labels, queries, query_labels, shortlists)


def mstar_targets(folder: PathLike) -> Targets:
    """Whole-pixel peaks, and a prescreen by the correlation of magnitudes as the chips lie."""
    (known, labels), (new, query_labels) = _read_mstar(Path(folder))
    shortlists = _likeliest(unit_rows(new) @ unit_rows(known).T, labels)
    catalogue, queries = (
        [scattering_peaks(c, PEAKS, refine=False)[:, :2] for c in chips] for chips in (known, new)
    )
    return Targets("MSTAR", catalogue, labels, queries, query_labels, shortlists)


def _likeliest(likeness: Floats, labels: NDArray[Any]) -> Ints:
    """For each row of (queries, hypotheses), the best few hypotheses of each class."""
    members = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return np.hstack(
        [rows[np.argsort(-likeness[:, rows], kind="stable")[:, :POSES_TESTED]] for rows in members]
    )


def _read_mstar(folder: Path) -> list[tuple[Floats, NDArray[Any]]]:
    """Magnitudes and labels at the two depressions, from two archives or from Phoenix files."""
    angles = CATALOGUE_DEPRESSION, QUERY_DEPRESSION
    archives = [folder / f"{angle}deg.npz" for angle in angles]
    if any(path.exists() for path in archives):
        return [_read_archive(path) for path in archives]
    chips = [read_chip(path) for path in find_chips(folder)]
    groups = [[chip for chip in chips if chip.depression == angle] for angle in angles]
    if not all(groups):
        raise InputError(
            f"{folder} must hold Phoenix files at {angles[0]} and at {angles[1]} degrees of depression"
        )
    return [
        (_central([chip.magnitude for chip in group]), np.array([chip.label for chip in group]))
        for group in groups
    ]


def _read_archive(path: Path) -> tuple[Floats, NDArray[Any]]:
    with read_archive(path, "an archive of chips") as arrays:
        magnitude, labels = arrays["magnitude"], arrays["label"]
        if magnitude.ndim != 3 or labels.shape != magnitude.shape[:1] or not len(labels):
            raise InputError("it must hold `magnitude` (n, rows, columns) and `label` (n,)")
        return _central(list(magnitude)), labels


def _central(chips: list[Floats]) -> Floats:
    """The central squares; a smaller chip is padded with zeros."""
    padded = (np.pad(chip, CHIP_SIDE // 2) for chip in chips)
    cut = [chip[(len(chip) - CHIP_SIDE) // 2 :, (chip.shape[1] - CHIP_SIDE) // 2 :] for chip in padded]
    return np.array([chip[:CHIP_SIDE, :CHIP_SIDE] for chip in cut], np.float32)
