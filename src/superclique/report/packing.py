"""Numbers, lines and pictures packed small enough for one HTML file. `page/unpack.js` is the other end."""

import base64
import io
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ..arrays import Floats

_QUALITIES = (82, 65, 45, 28, 14, 5)  # of JPEG, tried in turn until a picture fits its budget
_FURTHEST = 2**29  # steps from the origin, so that the difference of two places fits 32 bits


def pack_ints(values: ArrayLike) -> str:
    """Whole numbers, with the sign in the lowest bit. The high bytes lie together, and deflate to nothing."""
    numbers = np.asarray(values, "<i4").ravel()
    folded = (numbers << 1) ^ (numbers >> 31)
    return _deflated(folded.view(np.uint8).reshape(-1, 4).T.tobytes())


def pack_texts(texts: Iterable[str]) -> str:
    """Texts without control characters."""
    return _deflated("\n".join(texts).encode())


def pack_segments(segments: Floats, step: float) -> dict[str, Any]:
    """Segments (n, 2, 2), rounded to `step`. Each point is stored as the way from the one before it."""
    points = np.nan_to_num(segments.reshape(-1, 2))
    origin = np.median(points[:: len(points) // 99 + 1], axis=0) if len(points) else np.zeros(2)
    places = np.rint(np.clip((points - origin) / step, -_FURTHEST, _FURTHEST)).astype(np.int32)
    ways = np.diff(places, axis=0, prepend=np.zeros((1, 2), np.int32))
    return {"origin": origin.tolist(), "step": step, "ints": pack_ints(ways.reshape(-1, 2, 2).T)}


def pack_picture(picture: Image.Image, budget: int) -> str:
    """A JPEG data URL of the best quality that takes at most `budget` characters."""
    for quality in _QUALITIES:
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=quality)
        if file.tell() * 4 / 3 <= budget:
            break
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _deflated(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 2)).decode()
