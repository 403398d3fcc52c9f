"""What the relational layer adds to `match`, on simulated line scenes and on any real images.

    python benchmarks/layers.py [IMAGE MAP ...]

The methods are settings of the one engine. A real image has no true pairs, so for those the table says how
far each method's pairs agree with the default's, and how many of them the pixels themselves bear out.
"""

import sys

import numpy as np
from jobs import f1

import superclique

METHODS = "unary", "fixed", "sequential", "integrated"
SCENES = {
    "The paper's counts": (30, 30, {}),
    "Fragments and fused lines": (
        600,
        4,
        {"clutter": 0.6, "fragments": 3, "merged": 0.5, "noise": 4, "warp": 10},
    ),
    "95 % clutter": (100, 8, {"clutter": 0.95, "noise": 3}),
    "90 % clutter, fragments and three times the noise": (
        300,
        6,
        {"clutter": 0.9, "fragments": 3, "noise": 6, "warp": 10},
    ),
    "Bends too short to follow": (600, 4, {"clutter": 0.85, "noise": 1, "warp": 7, "wavelength": 300}),
}


def paired(result):
    return result.pairs[["data_id", "map_id"]].to_numpy()


def print_head(first):
    print(f"\n| {first} | {' | '.join(METHODS)} |\n|---|{'--:|' * len(METHODS)}")


def simulated(size, count, damage):
    return [superclique.simulate_lines(size, seed=seed, **damage) for seed in range(count)]


def print_f1(name, scenes, **options):
    scores = [
        [s.f1(paired(superclique.match(s.data, s.map, method=m, **options))) for m in METHODS] for s in scenes
    ]
    print(f"| {name} | {' | '.join(f'{score:.3f}' for score in np.mean(scores, axis=0))} |", flush=True)


if __name__ == "__main__":
    print_head("Mean F1")
    for name, (size, count, damage) in SCENES.items():
        print_f1(name, simulated(size, count, damage))
    # Bends that the warp may not take up displace neighbours together, which is what relations can see.
    damage = {"clutter": 0.85, "noise": 1, "warp": 8, "wavelength": 1500}
    print_f1('Bends, with `warp="shift"`', simulated(600, 8, damage), warp="shift")

    if files := sys.argv[1:]:
        print_head("Pairs; F1 against the default's; share on features seen")
    for image, reference in zip(files[::2], files[1::2], strict=True):
        results = [superclique.match(image, reference, method=method) for method in METHODS]
        seen = results[-1].features["status"] == "matched"
        cells = (
            f"{len(r.pairs)}; {f1(paired(r), paired(results[-1])):.3f}; {seen[r.pairs['map_id']].mean():.2f}"
            for r in results
        )
        print(f"| {image} | {' | '.join(cells)} |", flush=True)
