"""Accuracy of `Catalogue` on MSTAR: 15 degree chips as the catalogue, 17 degree chips as queries.

Usage: python benchmarks/mstar.py FOLDER [--step N] [--without-correlation]

FOLDER holds 15deg.npz and 17deg.npz, each with `magnitude` (n, rows, columns) and `label` (n,).
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from superclique import Catalogue
from superclique.catalogue.chips import NOISE, PEAKS, describe, gather_chips


def report(name, found, labels):
    right, claimed = found.labels == labels, found.class_probability.max(axis=1).mean()
    print(f"{name}: {right.mean():.2%} of {len(right)} right, mean probability {claimed:.2%}")


def strangers(catalogue, chips, labels):
    """The probability of "none of these" for each chip when its own class is left out."""
    for label in catalogue.classes:
        priors = {other: float(other != label) for other in catalogue.classes}
        yield from catalogue.classify(chips[labels == label], priors=priors, none_prior=0.5).none


def without_correlation(known, chips):
    """Each chip's best hypothesis of all by peaks, starting with the targets' centroids on each other."""
    hypotheses = gather_chips(known, None, PEAKS, NOISE, len(known), None)
    for number, chip in enumerate(chips):
        target = describe(chip, number, hypotheses.templates.side, PEAKS)
        starts = np.column_stack([target.corner - hypotheses.corners, np.zeros(len(known))])
        yield hypotheses.sets.score(target.peaks, np.arange(len(known)), starts)[0].argmax()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--step", type=int, default=1, help="use one query in this many")
    parser.add_argument("--without-correlation", action="store_true", help="peaks with no prescreen")
    options = parser.parse_args()
    known, new = (np.load(options.folder / f"{angle}deg.npz") for angle in (15, 17))
    chips, labels = new["magnitude"][:: options.step], new["label"][:: options.step]
    if options.without_correlation:
        right = known["label"][list(without_correlation(known["magnitude"], chips))] == labels
        print(f"peaks, with no correlation at all: {right.mean():.2%} of {len(right)} right")
        return

    catalogue = Catalogue.from_chips(known["magnitude"], known["label"])

    for evidence in ("peaks", "correlation", "both"):
        found = catalogue.classify(chips, evidence=evidence, none_prior=0.5)
        report(evidence, found, labels)
    unknown = np.array(list(strangers(catalogue, chips, labels)))
    area = mannwhitneyu(unknown, found.none).statistic / len(unknown) / len(found)
    print(
        f"none of these, at even prior odds: {np.mean(unknown > 0.5):.1%} of strangers, "
        f"{np.mean(found.none > 0.5):.1%} of known targets; area under the curve {area:.3f}"
    )


if __name__ == "__main__":
    main()
