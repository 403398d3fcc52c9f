"""Keeping GDAL off the network.

A local file can name remote ones: a VRT its sources, GML its schema, GeoJSON its CRS. GDAL would fetch them.
"""

# GDAL has no switch for this, but curl refuses a proxy of an unknown scheme before it opens any socket.
_NO_PROXY_LIKE_IT = "offline://superclique"

OFFLINE = {
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",  # /vsicurl/, /vsis3/ and their kin open no other name
    "GDAL_HTTP_PROXY": _NO_PROXY_LIKE_IT,
    "GDAL_HTTPS_PROXY": _NO_PROXY_LIKE_IT,
    "GML_DOWNLOAD_SCHEMA": "NO",
}
"""GDAL's configuration while a file is read."""
