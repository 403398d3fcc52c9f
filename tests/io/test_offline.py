"""Files that name a server, here one of our own on the loopback address, are read without asking it."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest
from click.testing import CliRunner
from sample_files import hedges, lines_frame

from superclique.cli import main
from superclique.errors import SupercliqueError, UnreadableError
from superclique.io.rasters import open_raster
from superclique.io.vectors import read_layer

SERVER = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def log_request(self, *_): print(self.path, flush=True)
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def address(monkeypatch):
    """The address of a server that must get no request. It is a process, since GDAL may hold the GIL."""
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SERVER], text=True, **pipes) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.terminate()
        assert server.stdout.read() == ""


def test_rasters(tmp_path, address):
    for source in (f"/vsicurl/{address}/a.tif", f"{address}/b.tif"):
        (tmp_path / "a.vrt").write_text(
            '<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand dataType="Byte"><SimpleSource>'
            f"<SourceFilename>{source}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
        )
        for path in (tmp_path / "a.vrt", source):
            with pytest.raises(UnreadableError):
                open_raster(path)


def test_vectors(tmp_path, address):
    frame = lines_frame(hedges(3))
    frame.to_file(gml := tmp_path / "map.gml")
    (tmp_path / "map.xsd").unlink()
    schema = f"{address}/wfs?SERVICE=WFS&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=map"
    gml.write_text(gml.read_text().replace("map.xsd", schema))
    assert len(read_layer(gml)) == 3

    link = {"type": "link", "properties": {"href": f"{address}/crs", "type": "proj4"}}
    (tmp_path / "map.geojson").write_text(json.dumps(json.loads(frame.to_json()) | {"crs": link}))
    (tmp_path / "map.vrt").write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>{address}/a.geojson</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    for source in (tmp_path / "map.geojson", tmp_path / "map.vrt", f"{address}/map.geojson"):
        with suppress(SupercliqueError):
            read_layer(source)


def test_the_command_asks_no_host_that_is_exempt_from_proxies(tmp_path, address, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (source := tmp_path / "map.vrt").write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>{address}/a.geojson</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    run = CliRunner().invoke(main, ["match", str(source), str(source), "-o", str(tmp_path / "out")])
    assert run.exit_code == 1
    assert "Error: " in run.output
    assert os.environ["no_proxy"] == "127.0.0.1"
