"""What covers the land on each date: crops that change, and hedges, roads and verges that hardly do."""

from collections.abc import Iterator

import numpy as np
import shapely

from ....arrays import Ints
from ....changes.editing.chainage import segments_of
from ..damage import CountryDamage
from ..painting import quantised
from .history import Lifespans
from .image import Cover
from .land import Land, linked

# By judgement, to resemble Sentinel-1 over farmland.
ROAD_TONES, VERGE_TONES = (-7.0, 2.0), (1.0, 0.7)  # dB over the mean field: mean and standard deviation
WIDTH_SPREAD, HEIGHT_SPREAD = 0.25, 0.35  # standard deviations of their logarithms
LASTING, SEASONAL, PASSING = 0.3, 0.5, 0.2  # shares of the fields' variance
LEAF_DB = 0.7  # foliage is this much brighter in summer, and darker in winter
WOOD_DB = -1.0  # a wood's foliage against a hedge's


def covers(land: Land, past: Lifespans, damage: CountryDamage, rng: np.random.Generator) -> Iterator[Cover]:
    """The cover of each date in turn."""
    count, fields = len(land.hedges), land.fields
    half_width = damage.width / 2 * rng.lognormal(0, WIDTH_SPREAD, count)
    height = np.maximum(damage.height * rng.lognormal(0, HEIGHT_SPREAD, count), 0.1)
    tone = rng.normal(damage.contrast, damage.contrast_spread, count)
    hedges, stretch = segments_of(past.lines)

    verges = land.borders[rng.random(len(land.borders)) < damage.verges]
    strips, strip = segments_of(np.concatenate([land.roads, verges]))
    strip_tones = np.concatenate(
        [rng.normal(*ROAD_TONES, len(land.roads)), rng.normal(*VERGE_TONES, len(verges))]
    )

    field_edges, field = _outlines(fields)
    wood_edges = _outlines(land.woods)[0]
    lasting, cosine, sine = rng.normal(0, damage.field_spread, (3, len(fields)))
    merging = np.flatnonzero(~past.border_stays)
    line, neighbours = _fields_beside(past.lines[merging], fields)

    for date in range(damage.dates):
        season = 2 * np.pi * date * damage.revisit / 365.25
        crops = (
            np.sqrt(LASTING) * lasting
            + np.sqrt(SEASONAL) * (cosine * np.cos(season) + sine * np.sin(season))
            + np.sqrt(PASSING) * rng.normal(0, damage.field_spread, len(fields))
        )
        standing = past.standing(date)
        holding = linked(neighbours[~standing[merging[line]]], len(fields))
        crops = crops[np.unique(holding, return_index=True)[1]][holding]  # fields made one bear one crop
        leaves = -LEAF_DB * np.cos(season)
        traits = np.column_stack([half_width, height, 10 ** ((tone + leaves) / 10)])
        shown = standing[stretch]
        yield Cover(
            field_edges=field_edges,
            steps=quantised(crops[field]),
            wood_edges=wood_edges,
            strips=strips,
            strip_tones=strip_tones[strip],
            hedges=hedges[shown],
            traits=traits[past.hedge[stretch[shown]]],
            foliage=10 ** ((damage.contrast + WOOD_DB + leaves) / 10),
        )


def _outlines(polygons: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The edges of polygons, all with the inside on the same hand, and the polygon of each."""
    rings, polygon = shapely.get_rings(shapely.normalize(polygons), return_index=True)
    edges, ring = segments_of(rings)
    return np.ascontiguousarray(edges[:, ::-1]), polygon[ring]


def _fields_beside(lines: np.ndarray, fields: np.ndarray) -> tuple[Ints, Ints]:
    """For each edge of the lines that parts two fields: its line, and those fields (k, 2)."""
    edges, line = segments_of(lines)
    aside = (edges[:, 1] - edges[:, 0])[:, ::-1] * [0.05, -0.05]
    probes = edges.mean(axis=1)[:, None] + aside[:, None] * [[1], [-1]]
    probe, field = shapely.STRtree(fields).query(shapely.points(probes.reshape(-1, 2)), "within")
    beside = np.full(2 * len(edges), -1)
    beside[probe] = field
    pairs = beside.reshape(-1, 2)
    inland = (pairs >= 0).all(axis=1)
    return line[inland], pairs[inland]
