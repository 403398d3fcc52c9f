"""Match a survey to a roughly drawn map, and draw the two graphs that decided which line is which.

Usage: python examples/rough_map.py [PICTURE.png]
"""

import sys

import numpy as np
from matplotlib import pyplot
from matplotlib.collections import LineCollection

import superclique

scene = superclique.simulate_lines(400, roughness=0.25, clutter=0.3, missed=0.15, trim=0.02, shift=30)
for method in ("unary", "integrated"):
    result = superclique.match(scene.data, scene.map, method=method)
    print(f"{method}: F1 {scene.f1(result.pairs[['data_id', 'map_id']]):.2f}")

# Partners share a colour, and deleted nodes are grey.
data, model = result.graphs
colours = {node: f"C{node % 7}" for node in model}
figure, panels = pyplot.subplots(1, 2, figsize=(10, 5.2), layout="constrained")
sides = (("Survey", data, scene.data, "match"), ("Map", model, scene.map, None))
for ax, (title, graph, lines, label) in zip(panels, sides, strict=True):
    place, kept = dict(graph.nodes("pos")), sorted(set(graph) - set(graph.graph["clutter"]))
    colour = [colours[graph.nodes[node][label] if label else node] for node in kept]
    ax.add_collection(LineCollection(lines, colors="0.8"))
    ax.add_collection(
        LineCollection(lines[[graph.nodes[n]["id"] for n in kept]], colors=colour, linewidths=3)
    )
    ax.add_collection(
        LineCollection([(place[a], place[b]) for a, b in graph.edges], colors="k", linewidths=0.5)
    )
    ax.scatter(*np.array([place[node] for node in kept]).T, s=30, c=colour, edgecolors="k", zorder=3)
    x, y = np.median(scene.map, axis=(0, 1))
    ax.set(title=title, xlim=(x - 420, x + 420), ylim=(y - 420, y + 420), aspect=1, xticks=[], yticks=[])
if sys.argv[1:]:
    figure.savefig(sys.argv[1], dpi=90)
else:
    pyplot.show()
