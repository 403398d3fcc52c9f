"""Addresses, here of a server of our own on the loopback address, are read only if the user allows it."""

import json
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pyogrio
import pytest
import rasterio
from click.testing import CliRunner
from sample_files import hedges, lines_frame, open_raster, speckle, write_raster

from superclique.cli import main
from superclique.errors import SupercliqueError, UnreadableError
from superclique.io import rasters
from superclique.io.datasets import open_dataset
from superclique.io.offline import configured
from superclique.io.rasters import read_power
from superclique.io.vectors import read_layer

SERVER = """
import http.server, pathlib, re
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = pathlib.Path(self.path[1:].partition("?")[0])
        whole = path.read_bytes() if path.is_file() else b""
        part = re.match(r"bytes=(\\d+)-(\\d+)", self.headers["Range"] or "")
        body = whole[int(part[1]) : int(part[2]) + 1] if part else whole
        with open("log", "a") as log:
            print(len(body) * (self.command == "GET"), file=log)
        self.send_response(404 if not whole else 206 if part else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))
    do_HEAD = do_GET
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `tmp_path`, and is exempt from proxies. It is a process, since GDAL may hold the GIL."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (log := tmp_path / "log").touch()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SERVER], text=True, cwd=tmp_path, **pipes) as process:
        address = f"http://127.0.0.1:{int(process.stdout.readline())}"
        yield SimpleNamespace(address=address, sent=lambda: list(map(int, log.read_text().split())))
        process.terminate()


def write_vrt(path, source):
    path.write_text(
        '<VRTDataset rasterXSize="128" rasterYSize="96"><VRTRasterBand dataType="Float32"><SimpleSource>'
        f"<SourceFilename>{source}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return path


def test_no_raster_is_fetched(tmp_path, server):
    (service := tmp_path / "service.xml").write_text(
        f'<GDAL_WMS><Service name="TMS"><ServerUrl>{server.address}/${{z}}.png</ServerUrl></Service>'
        "<DataWindow><UpperLeftX>0</UpperLeftX><UpperLeftY>9</UpperLeftY><LowerRightX>9</LowerRightX>"
        "<LowerRightY>0</LowerRightY><TileLevel>0</TileLevel></DataWindow></GDAL_WMS>"
    )
    addresses = [f"{prefix}{server.address}/a.tif" for prefix in ("", "/vsicurl/", "/vsicurl_streaming/")]
    for source in (*addresses, service, f"WMS:{server.address}/a?LAYERS=a"):
        inner = write_vrt(tmp_path / "inner.vrt", source)
        for path in (source, inner, write_vrt(tmp_path / "outer.vrt", inner)):
            with pytest.raises(UnreadableError, match="--remote"):
                open_raster(path)
    assert server.sent() == []


def test_no_vector_file_is_fetched(tmp_path, server):
    frame, address = lines_frame(hedges(3)), server.address
    frame.to_file(gml := tmp_path / "map.gml")
    (tmp_path / "map.xsd").unlink()
    schema = f"{address}/wfs?SERVICE=WFS&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=map"
    gml.write_text(gml.read_text().replace("map.xsd", schema))
    assert len(read_layer(gml)) == 3

    link = {"type": "link", "properties": {"href": f"{address}/crs", "type": "proj4"}}
    (tmp_path / "map.geojson").write_text(json.dumps(json.loads(frame.to_json()) | {"crs": link}))
    with suppress(SupercliqueError):
        read_layer(tmp_path / "map.geojson")
    (tmp_path / "map.vrt").write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>{address}/a.geojson</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    for source in (tmp_path / "map.vrt", f"{address}/map.geojson"):
        with pytest.raises(UnreadableError, match="--remote"):
            read_layer(source)
    assert server.sent() == []


def test_an_address_is_read_by_window_if_allowed(tmp_path, server, monkeypatch):
    monkeypatch.setattr(rasters, "_HELD_REMOTE", 0)
    power = speckle((1536, 1536))
    path = write_raster(
        tmp_path / "a.tif", power, driver="COG", blocksize=128, overviews="NONE", compress="NONE"
    )
    raster = open_raster(f"{server.address}/a.tif?token=secret", remote=True)
    np.testing.assert_array_equal(read_power(raster, (700, 800, 0, 100)), power[700:800, :100])
    assert 0 < sum(server.sent()) < path.stat().st_size / 2
    assert "secret" not in raster.path + "".join(raster.notes)


def test_the_command_fetches_only_with_its_option(tmp_path, server):
    write_raster(tmp_path / "a.tif", speckle())
    words = ["extract", str(write_vrt(tmp_path / "a.vrt", f"/vsicurl/{server.address}/a.tif"))]
    words += ["-o", str(tmp_path / "lines.gpkg")]
    assert "--remote" in CliRunner().invoke(main, words).output
    assert server.sent() == []
    assert CliRunner().invoke(main, [*words, "--remote"]).exit_code == 0


def test_other_threads_keep_their_network_and_their_warnings(tmp_path, server):
    plain = write_raster(tmp_path / "a.tif", speckle(), transform=None, crs=None)
    lines_frame(hedges(3)).to_file(tmp_path / "map.geojson")

    def other():
        with rasterio.open(f"{server.address}/a.tif") as dataset:
            return dataset.shape, len(pyogrio.read_dataframe(f"{server.address}/map.geojson"))

    with warnings.catch_warnings(record=True) as heard, ThreadPoolExecutor(1) as pool:
        warnings.simplefilter("always")
        filters = list(warnings.filters)
        with open_dataset(str(plain)), configured("pyogrio", {}, remote=False):
            assert not heard
            assert pool.submit(other).result() == ((96, 128), 3)
        assert "no geotransform" in str(heard[0].message)
        assert warnings.filters == filters


def test_proj_fetches_no_grid_and_gives_the_same_places(server):
    script = """
import numpy as np, superclique
from superclique.io.crs import describe_reprojection, reproject
superclique.errors.InputError
for crs, places in ("EPSG:27700", [[45e4, 3e5], [2e5, 8e5]]), ("EPSG:31467", [[35e5, 54e5], [35e5, 59e5]]):
    degrees = reproject(np.array(places), crs, "EPSG:4326")
    print(degrees.round(9), reproject(degrees, "EPSG:4326", crs).round(3))
    print(describe_reprojection(places[0], crs, "EPSG:4326"))
"""
    printed = [
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"PROJ_NETWORK": state, "PROJ_NETWORK_ENDPOINT": server.address},
            text=True,
        )
        for state in ("ON", "OFF")
    ]
    assert printed[0] == printed[1] and "inf" not in printed[0]
    assert server.sent() == []
