"""Recognise a target and its pose from its scatterers, and notice one that is not in the catalogue.

Usage: python examples/classify.py
"""

import numpy as np

import superclique

rng = np.random.default_rng(0)
targets = {name: rng.uniform(-20, 20, (25, 2)) @ [1, 1j] for name in ("lorry", "tank", "tractor", "stranger")}


def view(name, azimuth):
    """A target's scatterers, (x, y), when it is turned by so many degrees."""
    turned = targets[name] * np.exp(1j * np.radians(azimuth))
    return np.column_stack([turned.real, turned.imag])


def measure(name, azimuth):
    """20 of the scatterers and 3 false ones, with noise, anywhere in the scene."""
    points = np.concatenate([view(name, azimuth)[:20], rng.uniform(-20, 20, (3, 2))])
    return points + rng.normal(0, 0.5, points.shape) + rng.uniform(0, 1000, 2)


views = [(name, azimuth) for name in ("lorry", "tank", "tractor") for azimuth in range(0, 360, 5)]
labels, poses = zip(*views, strict=True)
catalogue = superclique.Catalogue([view(*each) for each in views], labels, poses=poses, noise=0.7)

truth = [("tank", 41), ("lorry", 199), ("stranger", 90)]
found = catalogue.classify([measure(*each) for each in truth])
for k, (name, azimuth) in enumerate(truth):
    answer = "none of these" if found.none[k] > 0.5 else f"{found.labels[k]} at {found.poses[k]}"
    print(f"{name} at {azimuth}: {answer} ({len(found.pairs[k])} pairs, P(none) = {found.none[k]:.2f})")
