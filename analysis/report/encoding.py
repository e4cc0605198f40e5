"""Numbers and pictures in the compact forms that go into the page."""

import base64
import io

import numpy as np
from PIL import Image

from learner.threads import thread_map

DIGITS = 4  # kept of a row's range, so that a small change on a large offset survives


def rounded(values: np.ndarray) -> list:
    """Nested lists of short numbers, with None for what is absent."""
    if values.ndim > 1:
        return [rounded(row) for row in values]
    known = values[np.isfinite(values)].astype(float)
    extent = (np.ptp(known) or abs(known[0]) or 1) if len(known) else 1
    decimals = max(DIGITS - int(np.floor(np.log10(extent))), 0)
    return [round(value, decimals) if np.isfinite(value) else None for value in values.tolist()]


def uris(pictures: np.ndarray, limit: float) -> list[str]:
    """Each picture as a data URI: lossless if that fits in `limit` bytes, or else what does."""
    return thread_map(lambda picture: _uri(Image.fromarray(picture), limit), list(pictures))


def _uri(picture: Image.Image, limit: float) -> str:
    for shrink, quality in [(1, 0), (1, 85), (1, 50), *((2**n, 50) for n in range(1, 8))]:
        file = io.BytesIO()
        picture.reduce(shrink).save(file, "webp", lossless=not quality, quality=quality, method=1)
        uri = "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()
        if len(uri) <= limit:
            break
    return uri
