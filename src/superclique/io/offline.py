"""Keeping GDAL off the network, in one thread only.

A local file can name remote ones: a VRT its sources, GML its schema, GeoJSON its CRS. GDAL would fetch them.
rasterio and pyogrio configure GDAL for the whole process, which would break the reads of a caller's other
threads. So this module calls GDAL's own functions for one thread.
"""

import ctypes
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from importlib import import_module
from pathlib import Path

from ..errors import UnreadableError

_ADDRESS = re.compile(r"(?i)\b(https?|ftp|s3|gs|az|oss)://|/vsi(curl|s3|gs|az|adls|oss|swift|(web)?hdfs)")
_OFFLINE = {
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",  # /vsicurl/, /vsis3/ and their kin open no other name
    "CPL_VSIL_CURL_ALLOWED_EXTENSIONS": ".none",  # nor do their streaming twins
    # For drivers that call curl themselves: it refuses a malformed proxy before it opens any socket.
    "GDAL_HTTP_PROXY": "offline://superclique",
    "GDAL_HTTPS_PROXY": "offline://superclique",
    "VRT_NUM_THREADS": "1",  # GDAL's own threads would not have these settings
}
_Fetch = ctypes.CFUNCTYPE(c_void_p, c_char_p, *[c_void_p] * 6)  # CPLHTTPFetchCallbackFunc
_RESULT_BYTES = 256  # enough for a CPLHTTPResult, whose first member is its status


def is_address(name: object) -> bool:
    """Whether GDAL would take a name for something on the network."""
    return isinstance(name, str) and bool(_ADDRESS.search(name)) and not os.path.exists(name)  # noqa: PTH110


def without_secrets(text: str) -> str:
    """A name or a message without the password and the query of any address, which may sign it."""
    return re.sub(r"(?<=://)[^/@\s]*@|\?[^\s'\"]*", "", text) if _ADDRESS.search(text) else text


def refusal(name: str) -> UnreadableError:
    """The error for an address, or a file that names one."""
    return UnreadableError(
        f"{without_secrets(name)} needs the network, and nothing is fetched unless you allow it with "
        "remote=True (--remote)."
    )


@contextmanager
def configured(package: str, settings: Mapping[str, str], *, remote: bool) -> Iterator[list[str]]:
    """Run the GDAL of "rasterio" or "pyogrio" with these settings, and offline unless `remote`.

    Yields a list that collects the addresses which GDAL asked for in vain.
    """
    gdal = _library(package)
    asked: list[str] = []

    @_Fetch
    def fail(address: bytes, *_: object) -> int:
        asked.append(address.decode(errors="replace"))
        result = gdal.CPLCalloc(c_size_t(1), c_size_t(_RESULT_BYTES))  # GDAL frees it
        c_int.from_address(result).value = 1
        return result

    wanted = {
        name.encode(): value.encode() for name, value in {**({} if remote else _OFFLINE), **settings}.items()
    }
    before = {name: gdal.CPLGetThreadLocalConfigOption(name, None) for name in wanted}
    for name, value in wanted.items():
        gdal.CPLSetThreadLocalConfigOption(name, value)
    if not remote:
        gdal.CPLHTTPPushFetchCallback(fail, None)
    try:
        yield asked
    finally:
        if not remote:
            gdal.CPLHTTPPopFetchCallback()
        for name, value in before.items():
            gdal.CPLSetThreadLocalConfigOption(name, value)


@cache
def _library(package: str) -> ctypes.CDLL:
    """The GDAL that a package has loaded. Wheels each bring their own."""
    extension = Path(str(import_module(f"{package}._err").__file__))
    if os.name == "nt":  # where a module does not pass on the functions of the libraries that it loads
        extension = next(extension.parent.with_suffix(".libs").glob("gdal*.dll"), Path("gdal.dll"))
    gdal = ctypes.CDLL(str(extension))
    gdal.CPLGetThreadLocalConfigOption.restype = c_char_p
    gdal.CPLCalloc.restype = c_void_p
    return gdal
