"""Lines and pictures packed small enough for one HTML file. `page/unpack.js` is the other end."""

import base64
import io
import zlib
from typing import Any

import numpy as np
from PIL import Image

from ..arrays import Floats

_LEVELS = np.iinfo(np.uint16).max
_QUALITIES = (82, 65, 45, 28, 14, 5)  # of JPEG, tried in turn until a picture fits its budget
_PACKED_SEGMENT_BYTES = 4  # typical of a dense map


def pack_segments(segments: Floats) -> dict[str, Any]:
    """Segments (n, 2, 2), in their order, on a 16-bit grid over their bounds.

    Each start is stored as a step from the last and each end as a step from its start, with the sign in
    the lowest bit. The high bytes then lie together, nearly all zero, and deflate to nothing.
    """
    x, y = segments.reshape(-1, 2).T if len(segments) else np.zeros((2, 1))
    origin, step = [float(x.min()), float(y.min())], float(max(np.ptp(x), np.ptp(y))) / _LEVELS or 1.0
    start, end = np.rint((segments - origin) / step).astype(np.uint16).transpose(1, 2, 0)
    steps = np.concatenate([np.diff(start, prepend=np.uint16(0)), end - start]).view(np.int16)
    folded = ((steps << 1) ^ (steps >> 15)).view(np.uint16)
    planes = np.concatenate([folded & 255, folded >> 8]).astype(np.uint8)
    packed = base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()
    return {"count": len(segments), "origin": origin, "step": step, "bytes": packed}


def pack_layer(segments: Floats, budget: int) -> dict[str, Any]:
    """Segments in any order, thinned evenly if they would take more than `budget` characters."""
    x, y = segments[:, 0].T
    if len(segments):
        # In bands about one line apart, so that each start is close to the last.
        band = np.floor((y - y.min()) / (np.ptp(y) or 1) * np.sqrt(len(y)))
        segments = segments[np.argsort(band + (x - x.min()) / (2 * np.ptp(x) or 1), kind="stable")]
    count = min(len(segments), budget // _PACKED_SEGMENT_BYTES)
    while True:
        layer = pack_segments(segments[np.linspace(0, len(segments) - 1, count).astype(int)])
        if len(layer["bytes"]) <= budget or not count:
            return layer | {"total": len(segments)}
        count = int(0.95 * count * budget / len(layer["bytes"]))


def pack_picture(picture: Image.Image, budget: int) -> str:
    """A JPEG data URL of the best quality that takes at most `budget` characters."""
    for quality in _QUALITIES:
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=quality)
        if file.tell() * 4 / 3 <= budget:
            break
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
