import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import shapely
from rasterio import Affine
from sample_files import GRID, UTM, open_raster, speckle, through, write_raster
from scipy import ndimage

import superclique
from superclique.experiments.simulate.country.scene import length_near
from superclique.radar.context import end_at_junctions, junction_odds
from superclique.radar.extraction import extract, natural_multilook
from superclique.radar.sections import SLOPES
from superclique.radar.seeds import spline_weights
from superclique.radar.shadows import ACROSS, at_feet
from superclique.radar.speckle import Speckle, measure_speckle
from superclique.segments.geometry import divided, lengths, middles

SIDE = 160
CENTRE = np.array([80.3, 79.6])


def correlated(shape, looks, blur, seed=0):
    fields = np.random.default_rng(seed).standard_normal((2 * looks, *shape), "float32")
    return (ndimage.gaussian_filter(fields, blur, axes=(1, 2)) ** 2).mean(axis=0)


def drawn(degrees, decibels, width=None, length=np.inf):
    """A band through `CENTRE`, or a step if it has no width, and the unit normal of its line."""
    normal = np.array([-np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    offsets = (np.indices((4 * SIDE, 4 * SIDE))[::-1].transpose(1, 2, 0) + 0.5) / 4 - CENTRE
    across, along = offsets @ normal, offsets @ [normal[1], -normal[0]]
    inside = across > 0 if width is None else (abs(across) < width / 2) & (abs(along) < length / 2)
    fine = np.where(inside, 10 ** (decibels / 10), 1).astype("float32")
    return fine.reshape(SIDE, 4, SIDE, 4).mean(axis=(1, 3)), normal


def lines_of(folder, power, **options):
    return extract(open_raster(write_raster(folder / "image.tif", power), scale="power"), **options)


def share_near(segments, others, pixels):
    """The share of the length of `segments` that lies near `others`."""
    places = shapely.points(middles(divided(segments, 2)[0]))
    near = shapely.STRtree(shapely.linestrings(others)).query(places, "dwithin", pixels)[0]
    return len(np.unique(near)) / len(places)


@pytest.fixture(scope="module")
def hedges(tmp_path_factory):
    image = superclique.simulate_radar(1500, seed=3).image
    path = tmp_path_factory.mktemp("hedges") / "image.tif"
    image.write(path)
    return open_raster(path), image.strokes.segments


@pytest.mark.parametrize("degrees", [0, 17, 45, 71, 90, 128])
@pytest.mark.parametrize(
    ("kind", "decibels", "width"),
    [("ridge", 7, 1.2), ("ridge", 6, 2.5), ("valley", -9, 2), ("step", 5, None)],
)
def test_a_line_comes_out_once_on_its_centre(tmp_path, degrees, kind, decibels, width):
    power, normal = drawn(degrees, decibels, width)
    path = write_raster(tmp_path / "image.tif", power * speckle(power.shape, looks=8, seed=degrees))
    lines = superclique.extract_lines(path, scale="power").query("significance > 6")
    assert lines["kind"].tolist() == [kind]
    assert lines.crs == UTM
    ends = through(~GRID, lines.get_coordinates().to_numpy())
    assert np.abs((ends - CENTRE) @ normal).max() < 0.5
    assert abs((ends.mean(axis=0) - CENTRE) @ normal) < 0.25
    assert lines.length.item() > 0.85 * SIDE * GRID.a
    assert 0.45 < lines["contrast"].item() / decibels < 1.15  # a pixel blurs a thin band


def test_a_line_ends_where_it_should(tmp_path):
    power, _ = drawn(30, 8, 1.2, length=50)
    found = lines_of(tmp_path, power * speckle(power.shape, looks=8))
    assert lengths(found.segments) == pytest.approx([50], abs=4)


def test_an_image_without_noise(tmp_path):
    found = lines_of(tmp_path, drawn(0, 6)[0])
    assert found.segments[..., 1] == pytest.approx(np.full((1, 2), CENTRE[1]), abs=0.3)


def test_a_wide_band_is_two_steps_unless_pixels_are_averaged(tmp_path):
    power, normal = drawn(20, 5, width=9)
    power *= speckle(power.shape)
    assert lines_of(tmp_path, power).kind.tolist() == [2, 2]
    coarse = lines_of(tmp_path, power, multilook=4)
    assert coarse.kind.tolist() == [0]
    assert np.abs((coarse.segments - CENTRE) @ normal).max() < 1


@pytest.mark.parametrize("descending", [0, 1])
def test_a_hedge_with_a_shadow_comes_out_once_at_its_foot(tmp_path, descending):
    scene = superclique.simulate_country(
        60, pixel=1, looks=1, shift=0, removed=0, gapped=0, descending=descending
    )
    hedges, lines = scene.land.hedges, superclique.extract_lines(scene.write(tmp_path)[0])
    length = shapely.length(hedges).sum()
    assert length_near(hedges, lines.query("kind == 'ridge'"), 4).sum() > 0.8 * length
    assert length_near(lines, hedges, 12).sum() < 1.25 * length


def test_chance_agreement_casts_no_shadows():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        segments = rng.uniform(0, 500, (400, 2, 2))
        assert not at_feet(segments, rng.normal(0, 1, (400, len(ACROSS))), lengths(segments))[1].any()


def test_without_a_crs_the_scale_comes_from_the_widths(tmp_path):
    def factor(width):
        image = superclique.simulate_radar(150, pixel=12 / width, width=width, looks=1, crs=None).image
        return natural_multilook(open_raster(image.write(tmp_path / f"{width}.tif")))

    assert factor(1.2) == 1
    assert factor(10) in (4, 8)


@pytest.mark.parametrize("multilook", [1, 3])
@pytest.mark.parametrize("stored", ["south up", "east to west", "transposed"])
def test_the_way_that_an_image_is_stored_changes_no_line(hedges, tmp_path, stored, multilook):
    with rasterio.open(hedges[0].path) as file:
        values, grid, crs = file.read(1)[:200, :161], file.transform, file.crs
    turned, turn = {
        "south up": (values[::-1], Affine(1, 0, 0, 0, -1, 200)),
        "east to west": (values[:, ::-1], Affine(-1, 0, 161, 0, 1, 0)),
        "transposed": (values[::-1].T, Affine(0, 1, 0, -1, 0, 200)),
    }[stored]
    found = []
    for name, pixels, transform in (("a.tif", values, grid), ("b.tif", turned, grid @ turn)):
        with rasterio.open(
            tmp_path / name, "w", "GTiff", *pixels.shape[::-1], 1, crs, transform, "uint16"
        ) as file:
            file.write(pixels, 1)
        found.append(
            superclique.extract_lines(tmp_path / name, multilook=multilook).get_coordinates().to_numpy()
        )
    assert len(found[0]) > 10
    assert found[1] == pytest.approx(found[0], abs=1e-3)


@pytest.mark.parametrize(("looks", "blur"), [(1, 0), (1, 0.6), (4, 0.6), (4, 1.0), (2, 1.6), (2, (0.4, 1.2))])
def test_speckle_inside_a_slanted_border_gives_next_to_no_lines(tmp_path, looks, blur):
    rows, columns = np.indices((700, 700))
    ramp = np.clip((columns - 40 - 0.2 * rows) / 3, 0, 1).astype("float32")
    found = lines_of(tmp_path, correlated(ramp.shape, looks, blur) * ramp**2)
    assert len(found.segments) <= 3
    assert (lengths(found.segments) < 100).all()
    assert found.speckle.looks == pytest.approx(looks, rel=0.2)


def test_lone_missing_pixels_do_not_break_a_line(tmp_path):
    power = drawn(60, 7, 1.2)[0] * speckle((SIDE, SIDE))
    power[np.random.default_rng(1).random(power.shape) < 0.02] = np.nan
    assert lengths(lines_of(tmp_path, power).segments).max() > SIDE


@pytest.mark.parametrize("shape", [(1, 40), (7, 7), (20, 300)])
def test_a_tiny_image_has_no_lines(tmp_path, shape):
    lines = superclique.extract_lines(write_raster(tmp_path / "image.tif", speckle(shape)))
    assert lines.empty
    assert list(lines.columns) == ["kind", "contrast", "significance", "geometry"]


def test_hedges_are_found(hedges):
    raster, truth = hedges
    found = extract(raster)
    assert share_near(found.segments, truth, 1.5) > 0.85
    assert share_near(truth, found.segments, 1.5) > 0.65
    assert len(extract(raster, false_share=0.01).segments) < len(found.segments)


def test_tiles_leave_no_seams(hedges):
    whole, tiled = (extract(hedges[0], tile=tile).segments for tile in (4096, 150))
    assert share_near(whole, tiled, 0.5) > 0.96
    assert share_near(tiled, whole, 0.5) > 0.96
    assert lengths(tiled).sum() == pytest.approx(lengths(whole).sum(), rel=0.02)
    assert len(tiled) == pytest.approx(len(whole), rel=0.03)


def test_workers_do_not_change_the_result(hedges):
    class Pickling(ThreadPoolExecutor):
        def submit(self, *call):
            return super().submit(*pickle.loads(pickle.dumps(call)))

    with Pickling(1) as one, ThreadPoolExecutor(3) as three:
        first, second = (extract(hedges[0], tile=200, executor=pool) for pool in (one, three))
    assert np.array_equal(first.segments, second.segments)
    assert np.array_equal(first.significance, second.significance)


@pytest.mark.parametrize("option", [{"false_share": 0}, {"multilook": 1.5}, {"multilook": 0}, {"tile": 8}])
def test_bad_options_are_named(hedges, option):
    with pytest.raises(superclique.InputError, match=next(iter(option))):
        extract(hedges[0], **option)


def test_real_fields_are_steps_and_canals_valleys(real_data):
    import geopandas

    folder = real_data / "radar/flevoland"
    lines = superclique.extract_lines(folder / "image.tif")
    borders = geopandas.read_file(folder / "map.gpkg").geometry.union_all()
    assert (borders & lines.buffer(2).union_all()).length > 0.6 * borders.length
    assert lines["kind"].value_counts().idxmax() == "step"
    assert lines.query("kind == 'valley'").length.max() > 200


def test_the_speckle_is_measured_along_each_axis():
    power = correlated((400, 400), 4, (0, 1.0))
    amplitude, measured = np.sqrt(power), measure_speckle([np.sqrt(power)])
    assert measured.variation == pytest.approx(amplitude.std() / amplitude.mean(), rel=0.03)
    along_x = np.corrcoef(amplitude[:, 1:].ravel(), amplitude[:, :-1].ravel())[0, 1]
    assert measured.correlation == pytest.approx((along_x, 0), abs=0.04)


@pytest.mark.parametrize("slope", SLOPES[[1, 3, 5]])
def test_a_sections_covariance_equals_the_sum_over_pixels(slope):
    noise, rows, width = Speckle(0.3, (0.5, 0.2)), 64, 4
    weights = np.zeros((width, rows, 2 * rows))
    for k, y in np.ndindex(width, rows):
        x = 5 + k + slope * y
        weights[k, y, round(x) - 1 : round(x) + 2] = spline_weights(np.float32(x - round(x)))
    lags = np.arange(-5, 6) ** 2
    blurred = ndimage.convolve(weights, np.outer(0.2**lags, 0.5**lags)[None], mode="constant")
    exact = 0.3**2 * np.einsum("ayx,byx->ab", weights, blurred) / rows
    assert noise.section_covariance(np.array([slope]), width)[0] == pytest.approx(exact, abs=0.002)


def test_an_end_moves_to_a_junction_and_a_square_one_vouches_for_its_line():
    rails = [[(10, 5), (10, 95)], [(40, 5), (40, 95)]]
    square, slanting, loose = [(16, 20), (42, 20)], [(12, 40), (38, 58)], [(60, 80), (85, 80)]
    segments = np.array([*rails, square, slanting, loose], float)
    ended, cosines = end_at_junctions(segments, np.arange(5) < 2)
    assert ended[2:, :, 0] == pytest.approx(np.array([[10, 40], [10, 40], [60, 85]]))
    odds = junction_odds(cosines)
    assert odds[2] > 1 > odds[3] > odds[4]
