"""Keeping GDAL off the network.

A local file can name remote ones: a VRT its sources, GML its schema, GeoJSON its CRS. GDAL would fetch them.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# GDAL has no switch for this, but curl refuses a malformed proxy before it opens any socket.
# Only hosts that the user exempts from all proxies, with `no_proxy`, stay within reach; see below.
_MALFORMED_PROXY = "offline://superclique"

OFFLINE = {
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",  # /vsicurl/, /vsis3/ and their kin open no other name
    "GDAL_HTTP_PROXY": _MALFORMED_PROXY,
    "GDAL_HTTPS_PROXY": _MALFORMED_PROXY,
    "GML_DOWNLOAD_SCHEMA": "NO",
}
"""GDAL's configuration while a file is read."""


@contextmanager
def no_exempt_hosts() -> Iterator[None]:
    """Hide `no_proxy` from curl. The environment is the whole process's, so only the command does this."""
    hidden = {name: os.environ.pop(name) for name in ("no_proxy", "NO_PROXY") if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
