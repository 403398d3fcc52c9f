"""Match a cluttered, turned and bent point graph to its model, and then a network by its structure alone.

Usage: python examples/match_graphs.py [PICTURE.png]
"""

import sys

import networkx as nx

import superclique

# 23 of the model's 30 points are found among 95. Their `value` alone would match about half of them.
scene = superclique.simulate_points(30, seed=1, rotation=60, warp=15)
data, model = scene.graphs()
match = superclique.match_graphs(data, model, position="pos", attributes=["value"])
right = sum(match.mapping.get(node) == partner for node, partner in scene.truth.tolist())
print(f"{right} of {len(scene.truth)} true pairs found; {len(match.unmatched_data)} nodes are clutter.")
print(f"The least sure pair has a probability of {min(match.probability.values()):.2f}.")
if len(sys.argv) > 1:
    match.plot().figure.savefig(sys.argv[1])

# A network that has lost a tenth of its edges, and all of its names.
network = nx.barabasi_albert_graph(300, 4, seed=0)
damaged = nx.restricted_view(network, [], list(network.edges)[::10])
anonymous = nx.relabel_nodes(damaged, {node: f"#{node * 77 % 300}" for node in network})
match = superclique.match_graphs(anonymous, network)
right = sum(match.mapping.get(f"#{node * 77 % 300}") == node for node in network)
print(f"{right} of {len(network)} nodes recognised by structure alone: {match.verdict}.")
