"""`update_map`: from a folder of results and people's decisions to the next edition of the map, as files."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas

from ..changes.editing.edition import THRESHOLD, Edition
from ..errors import InputError, NotRegisteredError, UnreadableError
from ..io.attributes import storable_layer
from ..io.companions import files_of
from ..io.crs import reprojected
from ..io.decisions import read_decisions
from ..io.layer_files import driver_for, write_features, write_layer
from ..io.options import Selection
from ..io.paths import PathLike, as_path
from ..io.staging import check_output, whole_folder
from ..io.text import files_among, listed
from ..io.vector_files import find_layer, layer_names, read_features
from ..io.vectors import read_layer
from ..maps.edition import edition_of, map_selection


def update_map(
    results: PathLike,
    output: PathLike,
    *,
    reference: PathLike | None = None,
    decisions: Any = None,
    threshold: float = THRESHOLD,
    overwrite: bool = False,
) -> Edition:
    """Write the next edition of a map from the results of its match, and its change log beside it.

    Parameters
    ----------
    results : path
        The folder that `write_results` filled.
    output : path
        The edition's vector file. The log of NAME.gpkg is NAME_changes.csv, and NAME_changes.gpkg.
    reference : path, optional
        The map, if it is no longer where the match read it. It is never written to.
    decisions : path, GeoDataFrame or a list of them, optional
        Decisions besides those that the match was given.
    threshold : float, default 0.5
        The least probability at which a finding is acted on, where nobody has decided.
    overwrite : bool
        Whether an earlier edition and its log may be replaced.

    Returns
    -------
    Edition
        Its `features`, its `log` and its `decisions`.

    Raises
    ------
    NotRegisteredError
        If the match did not register.
    OutputError
        If a file would replace an input, or exists and `overwrite` is not set.

    Examples
    --------
    >>> import superclique
    >>> hedges = superclique.simulate_country(300).register
    >>> hedges.to_file("hedges.gpkg")
    >>> survey = hedges.drop(hedges.length.idxmax())
    >>> files = superclique.write_results(superclique.match(survey, "hedges.gpkg"), "results")
    >>> superclique.update_map("results", "hedges_next.gpkg").log["action"].tolist()
    ['removed']
    """
    folder, output = as_path(results, "The results"), as_path(output, "The output")
    summary, findings = _summary(folder), folder / "result.gpkg"
    if (reference := reference or summary["map"]["path"]) is None:
        raise InputError("The match was given its map in memory. Name a file of it with reference= (--map).")
    sources = listed(decisions)
    inputs: list[PathLike] = [*files_of(reference), findings, *files_among(sources)]
    names = [f"{output.stem}_changes.csv", f"{output.stem}_changes.gpkg", output.name]
    driver = driver_for(output)
    for name in reversed(names):
        check_output(output.parent / name, overwrite=overwrite, inputs=inputs)

    selection = map_selection(summary["settings"])
    file = find_layer(reference, selection)
    layer = read_layer(reference, replace(selection, layer=file.name))
    gone, new, features = (_layer(findings, name, layer.crs) for name in ("gone", "new", "features"))
    if _holds_decisions(findings):
        sources.insert(0, findings)
    edition = edition_of(
        layer,
        (gone, new, features.set_index("map_id")["status"]),
        read_decisions(sources, layer.crs),
        tolerance=summary["tolerance"],
        settings=summary["settings"],
        threshold=threshold,
    )
    with whole_folder(output.parent, names, overwrite=overwrite, inputs=inputs) as stage:
        log = edition.log.assign(map_id=edition.log["map_id"].convert_dtypes())
        log = storable_layer(log.infer_objects())
        write_layer(log.round({"probability": 3, "length": 2}), stage / names[0])
        write_layer(log, stage / names[1], layer="changes")
        features = edition.features.infer_objects()
        if driver != "GPKG" and selection.id_field is None and "map_id" not in features:
            features.insert(0, "map_id", features.index)  # since only a GeoPackage keeps feature ids
        write_features(features, stage / output.name, file, layer=file.name if driver == "GPKG" else None)
    return edition


def _summary(folder: Path) -> dict[str, Any]:
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
        verdict = summary["verdict"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UnreadableError(
            f"{folder} holds no results of a match: its summary.json cannot be read."
        ) from error
    if verdict != "registered":
        raise NotRegisteredError(f"The match in {folder} is {verdict}, so it has found no changes to apply.")
    if "tolerance" not in summary:
        raise InputError(
            f"The results in {folder} are of an earlier release, and lack the losses. Match again."
        )
    return summary


def _layer(path: Path, name: str, crs: str | None) -> geopandas.GeoDataFrame:
    selection = Selection(layer=name, role="results")
    layer = read_features(find_layer(path, selection), selection).reset_index(drop=True)
    return layer.set_geometry(reprojected(layer.geometry, crs))


def _holds_decisions(path: Path) -> bool:
    """Whether the results have decisions of their own: from the match, or entered since in a GIS."""
    names = {"decisions", "gone", "new"} & set(layer_names(path, Selection(role="results")))
    fields = (find_layer(path, Selection(layer=name, role="results")).fields for name in names)
    return any(field.lower() == "decision" for each in fields for field in each)
