"""A clip's frames, cropped and shrunk. Shards are made of these, and a model can stream them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from collect.errors import require
from collect.shards import View
from collect.video.clip import Clip, Shape

Crop = tuple[int, int, int, int]
Size = int | tuple[int, int]


class Frame(NamedTuple):
    number: int
    """Its place in the clip, from 0."""
    time: float
    """Seconds since the first frame. NaN for images."""
    pixels: np.ndarray
    """uint8 (H, W, 3)."""
    view: View
    """The crop and scale, with `to_original` and `to_stored` for points."""


def open_clip(path: Path | str) -> Clip:
    """A video file or a folder of images. Its `expected_length` serves a progress bar."""
    from collect.video.decoding import Video
    from collect.video.images import Images

    path = Path(path)
    require(path.exists(), f"{path} does not exist; give a video file or a folder of images.")
    return Images(path) if path.is_dir() else Video(path)


def read_frames(
    clip: Clip | Path | str, *, crop: Crop | None = None, size: Size | None = None
) -> Iterator[Frame]:
    """Every frame of a clip, one at a time, with the pixels that `collect.video` would store.

    `crop` is left, top, width and height. `size` is the most that the longer side may have, or an
    exact height and width such as a run's, which must have the proportions of the crop.
    """
    clip = clip if isinstance(clip, Clip) else open_clip(clip)
    for picture in clip.pictures():
        view = view_of(picture.shape, crop, size, clip.frame_name(picture.number))
        yield Frame(picture.number, picture.time, fit(clip.rgb(picture), view), view)


def view_of(shape: Shape, crop: Crop | None, size: Size | None, name: str) -> View:
    """How the frame called `name` is cropped and scaled, so that its pixels come out square."""
    left, top, width, height = crop or (0, 0, shape.width, shape.height)
    require(
        0 <= left < left + width <= shape.width and 0 <= top < top + height <= shape.height,
        f"--crop {left} {top} {width} {height} does not lie within {name}, which is "
        f"{shape.width} by {shape.height}; give left, top, width and height.",
    )
    shown = height, width * shape.pixel_width
    if size is None or isinstance(size, int):
        scale = min(1, (size or np.inf) / max(shown))
        rows, columns = (max(1, round(side * scale)) for side in shown)
    else:
        rows, columns = size
        scale = max(size) / max(shown)
        require(
            max(abs(shown[0] * scale - rows), abs(shown[1] * scale - columns)) <= 1,
            f"{name} is {width} by {height}, which does not scale to {columns} by {rows}; "
            "crop it to those proportions.",
        )
    return View((left, top, width, height), (columns / width, rows / height))


def fit(rgb: np.ndarray, view: View) -> np.ndarray:
    """Crop a picture, and scale it."""
    left, top, width, height = view.crop
    rgb, (rows, columns) = rgb[top : top + height, left : left + width], view.size
    # OpenCV averages 2x2 blocks several times as fast as areas of any other size.
    while width >= 2 * columns and height >= 2 * rows and width % 2 == height % 2 == 0:
        width, height = width // 2, height // 2
        rgb = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(rgb, (columns, rows), interpolation=cv2.INTER_AREA)
