"""The graph of a scene's junctions, which survives fragmentation and any smooth distortion.

A *wedge* is a junction with two of the junctions next to it. Two wedges fix an affine map.
"""

import numpy as np

from ....arrays import Floats, ranges
from ....relations.junctions import find_junctions
from ....segments.chains import continuations, walked
from ....segments.geometry import typical_length

# Judgements, unless a source is given.
_TOUCH, _SHORTFALL = 0.06, 0.25  # of the typical length, and of a line's own
_STRAIGHT_ON = 0.85  # the cosine of a bend that is too slight to be placed along its line
_SHORTEST_LEG = 0.3  # typical lengths
_LEAST_SINE = 0.5  # of the angle between the legs; a flatter wedge fixes no affine map
_MOST_ARMS = 6  # of a junction; more are a tangle
_GOLDEN = (np.sqrt(5) - 1) / 2


def wedges_of(segments: Floats) -> np.ndarray:
    """(k, 3) complex: a junction, and two next to it in anticlockwise order. The best attested come first."""
    length = typical_length(segments)
    junctions = find_junctions(segments, _TOUCH * length, shortfall=_SHORTFALL)
    segment, junction, _ = junctions.members()
    links = np.column_stack([junction[:-1], junction[1:]])[(np.diff(segment) == 0) & (np.diff(junction) != 0)]
    place, onward = junctions.xy @ [1, 1j], continuations(links.ravel())
    away = np.sign(place[links[:, ::-1]] - place[links]).ravel()
    onward[(away * away[onward].conj()).real > -_STRAIGHT_ON] = -1
    chains = walked(junctions.xy[links], onward)
    steps = chains.along(links)
    arcs = np.column_stack([steps[chains.first[:-1], 0], steps[chains.first[1:] - 1, 1]])
    arms = junctions.degree[arcs]
    long_enough = np.abs(place[arcs[:, 0]] - place[arcs[:, 1]]) > _SHORTEST_LEG * length
    arcs = arcs[long_enough & ((arms > 1) & (arms <= _MOST_ARMS)).all(axis=1)]
    apex, leg = np.unique(np.concatenate([arcs, arcs[:, ::-1]]), axis=0).T
    count = np.bincount(apex)
    one, other = ranges((np.cumsum(count) - count)[apex], count[apex])
    wedges = np.column_stack([apex[one], leg[one], leg[other]])
    legs = place[wedges[:, 1:]] - place[wedges[:, :1]]
    wedges = wedges[np.sign(legs[:, 1] * legs[:, 0].conj()).imag > _LEAST_SINE]
    # Among equals, multiples of the golden ratio deal the wedges evenly over the scene.
    merit = np.minimum(junctions.degree[wedges], 3).sum(axis=1) + np.arange(len(wedges)) * _GOLDEN % 1
    return place[wedges[np.argsort(-merit)]]
