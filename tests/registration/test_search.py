from itertools import islice

import numpy as np
import pytest

import superclique
from superclique.pose.warp import Warp
from superclique.registration.lines.search import field, sides, sweep
from superclique.registration.lines.search.poses import rival_poses, search_poses
from superclique.segments.geometry import middles

LAND = superclique.simulate_fields(1200, seed=1)


def chip(count, land=LAND):
    centre = np.quantile(middles(land), 0.4, axis=0)
    return land[np.argsort(np.abs(middles(land) - centre).max(axis=1))[:count]]


def seen(lines, degrees=0.0, scale=1.0, mirrored=False, seed=0):
    """The lines damaged and cluttered, in another frame; and the warp from the map to that frame."""
    scene = superclique.simulate_lines(lines, seed=seed, shift=0, warp=0, missed=0.2, clutter=0.6)
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    pose = Warp(np.array([[cos, -sin, 7e4], [sin, cos, -3e4]]) * [1, -1 if mirrored else 1, 1])
    return pose(scene.data), pose


def errors(warps, pose, places):
    return [np.abs(warp(pose(places)) - places).max() for warp in warps]


def finds(data, model, pose, lines, *, similarity=True, sweeps=12):
    found = islice(search_poses(data, model, similarity=similarity), sweeps)
    return any(min(errors(each.warps, pose, middles(lines)), default=np.inf) < 8 for each in found)


@pytest.mark.parametrize(
    ("degrees", "scale", "mirrored"), [(0, 1, False), (133, 0.02, False), (-71, 350, True), (180, 1.7, True)]
)
def test_any_similarity_is_found(degrees, scale, mirrored):
    lines = chip(40)
    data, pose = seen(lines, degrees, scale, mirrored)
    assert finds(data, lines, pose, lines)


def test_a_turned_chip_is_found_in_a_large_map():
    data, pose = seen(chip(70), 40, 3, True)
    assert finds(data, LAND, pose, chip(70))


def test_a_small_map_is_found_in_large_data():
    data, pose = seen(chip(500), -100, 0.5, True)
    assert finds(data, chip(60), pose, chip(60))


def test_a_shift_is_found_by_the_first_sweep_in_any_tile(monkeypatch):
    monkeypatch.setattr(sweep, "_TILE", 48)
    data, pose = seen(chip(60))
    (warp, *_) = next(search_poses(data, LAND, similarity=False)).warps
    assert errors([warp], pose, middles(chip(60)))[0] < 3
    assert warp.linear == pytest.approx(np.eye(2), abs=1e-6)


def test_two_copies_of_the_ground_are_both_listed():
    data, pose = seen(chip(60))
    copies = np.concatenate([chip(300), chip(300) + np.array([9000, 0])])
    warps = next(search_poses(data, copies, similarity=False)).warps
    assert sorted(errors(warps, pose, middles(chip(60)))) == pytest.approx([0, 9000], abs=5)


def test_a_mirrored_copy_is_a_rival():
    data, pose = seen(chip(60), 25, 2)
    copies = np.concatenate([chip(300), chip(300) * [-1, 1] - np.array([9000, 0])])
    found = Warp(np.linalg.inv([*pose.matrix, (0, 0, 1)])[:2])
    assert sorted(warp.mirrored for warp in rival_poses(data, copies, found)) == [False, True]


def test_the_order_of_rows_does_not_matter():
    data, _ = seen(chip(40), 10, 2)
    one, other = (
        next(search_poses(*pair, similarity=True))
        for pair in ((data, chip(40)), (data[::-1, ::-1], chip(40)[::-1]))
    )
    assert [warp.matrix.tolist() for warp in one.warps] == [warp.matrix.tolist() for warp in other.warps]


def test_the_search_ends_and_its_cost_grows():
    stranger = chip(30, superclique.simulate_fields(200, seed=9))
    costs = [found.cost for found in search_poses(seen(chip(30))[0], stranger, similarity=True)]
    assert len(costs) > 1
    assert np.all(np.diff(costs) > 0)


@pytest.mark.parametrize("similarity", [False, True])
@pytest.mark.parametrize("lines", [LAND[:1], np.repeat(LAND[:1], 9, axis=0)], ids=["one", "coincident"])
def test_too_few_lines_are_no_error(lines, similarity):
    for found in search_poses(lines, chip(30), similarity=similarity):
        assert all(np.isfinite(warp.matrix).all() for warp in found.warps)


def test_a_chip_in_too_large_a_map_is_refused():
    with pytest.raises(superclique.LimitError, match="tie points"):
        next(search_poses(chip(60), np.tile(LAND, (20, 1, 1)), similarity=True))


def test_the_scan_equals_a_sum_over_points():
    side = sides.Side(chip(80))
    level, factor = side.levels[0], np.exp(0.7j)
    probe = side.probe(side.centres[0], 10 * level.cell, level.cell, 16)
    picture = field.field_of(level.lines, side.centres[0] - (32 + 32j) * level.cell, level.cell, (64, 64))
    heights, cells = sweep._peaks(picture, 12, sweep.Turning(probe, np.array([factor]), mirrored=False))

    planes = np.round(np.angle(factor * probe.direction) * field.DIRECTIONS / np.pi) % field.DIRECTIONS
    place = np.round(factor * probe.place / level.cell)
    offsets = ((planes * 64 + place.imag) * 64 + place.real).astype(int)
    centres = np.arange(12 * 64 + 12, 52 * 64 - 12)
    sums = (picture.values.ravel()[centres[:, None] + offsets].astype(int) - field.NEUTRAL).sum(axis=1)
    assert heights.max() == sums.max()
    assert cells.ravel()[heights.argmax()] == centres[sums.argmax()]
