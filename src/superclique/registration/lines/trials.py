"""The trial of a pose: fit it on part of the map, and score it on the part that is held out."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints, Mask, totals
from ...pose.blocks import Blocks
from ...pose.fit import Pose, Stiffness
from ...pose.warp import Warp
from ...segments.chance import true_count
from ...segments.geometry import middles, steps
from ..refinement import stepped
from ..types import PoseEvidence
from ..verdict import ENOUGH, convinces
from .fit import LineFit
from .noise import Noise
from .odds import Overlay, overlay_of
from .scene import SegmentSets

# Judgements, unless a source is given.
_ROUNDS = 3  # steps that correct a pose
_LEAST_SHARE = 0.05  # of the map, from which evidence is scaled up
_SECTORS = 12  # of the half circle of directions
_SECTORS_IN_A_BUNDLE = 3  # so 45 degrees count as one direction


@dataclass(frozen=True, eq=False)
class PoseTrial(PoseEvidence):
    """The evidence from the `share` of the map that was scored, and the noise that the other lines showed."""

    noise: Noise
    share: float

    @property
    def promise(self) -> float:
        """The evidence that the whole map would have given, by which trials of any kind compare."""
        return self.nats / max(self.share, _LEAST_SHARE) - self.cost

    @property
    def is_clear(self) -> bool:
        """Whether the trial is so well clear of doubt that a better one is unlikely to turn up."""
        return convinces(self) and self.evidence >= 3 * ENOUGH

    def plus(self, other: "PoseTrial") -> "PoseTrial":
        """This trial, with the evidence from another part of the map."""
        crosswise, share = self.crosswise + other.crosswise, self.share + other.share
        return replace(self, nats=self.nats + other.nats, crosswise=crosswise, share=share)


class _RigidFit(LineFit):
    """A fit that needs few lines, and so takes one run for each map line, which is sharper in clutter."""

    @property
    def rivals(self) -> Ints:
        return self.overlay.runs.model


def chessboard(scene: SegmentSets, lines: Floats) -> tuple[Ints, Ints]:
    """The row and column in which each segment lies, of a board whose squares are a field wide."""
    return Blocks.over(scene.grid.low, scene.grid.high, scene.spacing).locate(middles(lines))


def try_pose(
    scene: SegmentSets, start: Warp, noise: Noise, pose: Pose, cost: float = 0.0, unseen: Mask | None = None
) -> PoseTrial:
    """Correct `start` rigidly on each half of the map, and sum the evidence that the other half gives.

    A start that was itself fitted to the map is scored only on the map's lines that it left `unseen`.
    """
    scene, share = scene.under(start, noise.gate).sample(), 1.0 if unseen is None else float(unseen.mean())
    if not len(scene.data):
        return PoseTrial(start, 0.0, cost, 0.0, np.array([1.0, 0.0]), noise, share)
    whole = overlay_of(replace(scene, data=start(scene.data)), Warp(), noise.gate)
    lines_of = whole.runs.model, whole.chance.runs.model
    if unseen is None:
        white = [np.add(*chessboard(scene, scene.model[lines])) % 2 == 0 for lines in lines_of]
        folds = [white, [~each for each in white]]
    else:
        folds = [[unseen[lines] for lines in lines_of]]

    scores, fits = [], []
    for held, held_by_chance in folds:
        fit = _RigidFit.at(scene, whole.part(~held, ~held_by_chance), Stiffness(pose), noise)
        for _ in range(_ROUNDS):
            fit = stepped(fit) if fit.probability.sum() >= 2 else fit
        scores.append(_score(whole.part(held, held_by_chance), fit.warp, fit.noise))
        fits.append(fit)
    gains, lines = map(np.concatenate, zip(*scores, strict=True))
    warp = start.then(np.mean([fit.warp.matrix for fit in fits], axis=0))
    learned = Noise(*np.mean([(fit.noise.offset, fit.noise.tilt) for fit in fits], axis=0))
    return PoseTrial(
        warp, float(gains.sum()), cost, *_by_direction(gains, scene.model[lines]), learned, share
    )


def _by_direction(gains: Floats, lines: Floats) -> tuple[float, Floats]:
    """The evidence that is left without the best bundle of near-parallel lines, and the main direction."""
    angles = np.angle(steps(lines) @ [1, 1j]) % np.pi
    sectors = totals((angles * _SECTORS / np.pi).astype(int) % _SECTORS, gains, _SECTORS)
    bundle = np.sum([np.roll(sectors, k) for k in range(_SECTORS_IN_A_BUNDLE)], axis=0).max()
    main = np.angle((np.maximum(gains, 0) ** 2 * np.exp(2j * angles)).sum()) / 2
    return float(gains.sum() - bundle), np.array([np.cos(main), np.sin(main)])


def _score(overlay: Overlay, correction: Warp, noise: Noise) -> tuple[Floats, Ints]:
    """The terms of sum(log(1 + T ratio)) - T, and each one's map segment. T goes where chance's runs are.

    A map segment counts once, however many fragments it has, and a data segment once, however many map
    lines lie within its noise.
    """
    runs, ratios = overlay.runs, overlay.ratios(overlay.across(correction), noise)
    highest = np.zeros(len(overlay.segments))
    np.maximum.at(highest, runs.data, ratios)
    best = ratios == highest[runs.data]
    lines, line_of = np.unique(runs.model[best], return_inverse=True)
    ratios = totals(line_of, ratios[best])
    count, chance = true_count(ratios), overlay.chance.likeness(noise)
    costs = count * chance / chance.sum() if len(chance) else np.full(len(lines), count / max(len(lines), 1))
    charged = overlay.chance.runs.model if len(chance) else lines
    return np.concatenate([np.log1p(count * ratios), -costs]), np.concatenate([lines, charged])
