"""Point graphs: a model, and a noisy, incomplete and cluttered measurement of it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Floats, Ints
from .damage import PointDamage, check_count
from .distortion import Distortion, draw_distortion
from .landscape import checked, generators

if TYPE_CHECKING:
    import networkx

SPACING = 100.0  # by definition, generated model points have a square of this side each


@dataclass(frozen=True)
class PointScene:
    """Two attributed point sets and their true correspondence."""

    data: Floats  # (n, 2)
    model: Floats  # (m, 2)
    data_attributes: Floats  # (n, a)
    model_attributes: Floats  # (m, a)
    labels: Ints  # (n,) each data point's row of the model, or -1 for clutter
    distortion: Distortion
    damage: PointDamage

    @property
    def truth(self) -> Ints:
        """The true pairs, (k, 2): row of the data, row of the model."""
        rows = np.flatnonzero(self.labels >= 0)
        return np.column_stack([rows, self.labels[rows]])

    def graphs(self) -> tuple["networkx.Graph", "networkx.Graph"]:
        """The data and the model as graphs without edges. Nodes are rows, with `pos` and `value`."""
        return _graph(self.data, self.data_attributes), _graph(self.model, self.model_attributes)


def simulate_points(model: int | Floats = 30, *, seed: int = 0, **damage: Any) -> PointScene:
    """Measure a model of attributed points, with misses, noise and clutter.

    Clutter is uniform over the model's bounds, and its attributes are distributed as the true ones are.

    Parameters
    ----------
    model : int or (m, 2) array
        A number of random points, or your own.
    seed : int
        The same seed gives the same scene.
    **damage
        Any of `PointDamage`'s parameters, such as `clutter`, `missed` and `noise`.

    Returns
    -------
    PointScene
        The points `data` and `model`, their `data_attributes` and `model_attributes`, and the `truth`:
        (k, 2) pairs of their rows.

    Examples
    --------
    >>> import superclique
    >>> scene = superclique.simulate_points(30)
    >>> len(scene.data), len(scene.truth)
    (95, 23)
    """
    settings = PointDamage(**damage)
    for_model, for_truth, for_clutter, for_pose = generators(seed, 4)
    places = _model_points(model, for_model)
    values = for_model.standard_normal((len(places), settings.attributes))

    noisy_places = places + for_truth.normal(0, settings.noise, places.shape)
    noisy_values = values + for_truth.normal(0, settings.attribute_noise, values.shape)
    found = for_truth.permutation(len(places))[round(settings.missed * len(places)) :]

    false = settings.clutter_count(len(found))
    false_places = for_clutter.uniform(places.min(axis=0), places.max(axis=0), (false, 2))
    false_values = for_clutter.normal(0, np.hypot(1, settings.attribute_noise), (false, settings.attributes))
    order = for_clutter.permutation(len(found) + false)

    distortion = draw_distortion(settings, places.mean(axis=0), for_pose)
    return PointScene(
        data=distortion.to_data(np.concatenate([noisy_places[found], false_places])[order]),
        model=places,
        data_attributes=np.concatenate([noisy_values[found], false_values])[order],
        model_attributes=values,
        labels=np.concatenate([found, np.full(false, -1)])[order],
        distortion=distortion,
        damage=settings,
    )


def _model_points(model: Any, rng: np.random.Generator) -> Floats:
    if np.ndim(model) == 0:
        check_count("the number of model points", model)
        return rng.uniform(0, SPACING * np.sqrt(model), (int(model), 2))
    return checked(model, "a model", (2,))


def _graph(places: Floats, values: Floats) -> "networkx.Graph":
    import networkx

    graph: networkx.Graph = networkx.Graph()
    nodes = enumerate(zip(places.tolist(), values.tolist(), strict=True))
    graph.add_nodes_from((row, {"pos": tuple(xy), "value": tuple(value)}) for row, (xy, value) in nodes)
    return graph
