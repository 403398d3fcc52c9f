"""Find which measured scatterer is which, under an unknown shift and an unknown gain.

Usage: python examples/match_points.py
"""

import numpy as np

import superclique

rng = np.random.default_rng(0)
noise = [0.7, 0.7, 0.2]  # of x, y and log amplitude

# The radar misses 3 of 30 scatterers and adds 8 false ones. All are shifted, and three times as bright.
model = rng.uniform(0, [55, 55, 3], (30, 3))
found = model[:27] + rng.normal(0, noise, (27, 3))
false = rng.uniform(0, [55, 55, 3], (8, 3))
measured = np.concatenate([found, false]) + np.array([20, -35, np.log(3)])

match = superclique.match_points(measured, model, noise=noise)
print(match)
print(f"{(match.pairs[:, 0] == match.pairs[:, 1]).sum()} of 27 pairs are right.")
print(f"The gain is {np.exp(match.shift[2]):.2f}, and the best other shift is {match.margin:.0f} nats worse.")
print("False alarms:", match.false_alarms, "Missed:", match.missed)

# A tracker starts each frame from the last result, which needs no search.
later = superclique.match_points(measured + np.array([1, 0.5, 0]), model, noise=noise, start=match)
print("Since then it has moved by", (later.shift - match.shift)[:2].round(2))
