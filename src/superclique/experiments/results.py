"""What all experiments share: confidence intervals, and the record of their settings."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from .. import __version__
from ..io.paths import PathLike, as_path
from ..io.staging import check_output

SETTINGS = "settings.json"
CONFIDENCE = 0.95  # by convention


def mean_with_band(table: pd.DataFrame, keys: list[str], measures: Sequence[str]) -> pd.DataFrame:
    """For each group, each measure's mean, and in `<measure>_band` half its confidence interval (Student)."""
    groups = table.groupby(keys, sort=False)[list(measures)]
    band = groups.sem() * stdtrit(groups.count() - 1, (1 + CONFIDENCE) / 2)
    return groups.mean().join(band.add_suffix("_band")).reset_index()


def check_folder(folder: PathLike, names: Sequence[str], overwrite: bool) -> None:
    for name in names:
        check_output(as_path(folder, "The output") / name, overwrite=overwrite)


def described(experiment: str, settings: dict[str, Any]) -> dict[str, Any]:
    return {"experiment": experiment, "superclique": __version__} | settings


def write_settings(stage: Path, description: dict[str, Any]) -> None:
    (stage / SETTINGS).write_text(json.dumps(description, indent=2) + "\n", "utf-8")
