"""A folder of images as a clip."""

import re
import warnings
from collections.abc import Container, Iterator
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from collect.errors import UserError, extra, require
from collect.video.clip import MAX_PIXELS, Clip, Picture, Shape, files_digest

with extra("video"):
    from natsort import natsorted, ns

SUFFIXES = {".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm"}
SUFFIXES |= {".tif", ".tiff", ".webp"}
# The digits after a decimal point. A date such as 2024.01.31 has none.
DECIMALS = re.compile(r"(?<!\d)(?<!\d\.)(\d+\.)(\d+)(?!\.?\d)")


class Images(Clip):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = _in_order([f for f in path.glob("[!.]*") if f.suffix.lower() in SUFFIXES])
        require(
            self.files,
            f"{path} holds no PNG, JPEG, TIFF or like images; "
            "name the folder that has them, or the video files themselves.",
        )
        self.expected_length = len(self.files)

    @cached_property
    def digest(self) -> str:
        return files_digest(self.files)

    def frame_name(self, number: int) -> str:
        return str(self.files[number])

    def pictures(self, wanted: Container[int] | None = None) -> Iterator[Picture]:
        for number, file in enumerate(self.files):
            if wanted is None or number in wanted:
                image, deep = _upright(file)
                pixels = partial(_pixels, file, image, deep)
                yield Picture(number, np.nan, Shape(*image.size), deep, pixels)


def _in_order(files: list[Path]) -> list[Path]:
    """As people number them: 2 before 10, and 0.05 before 0.1."""
    fractions = [digits for file in files for _, digits in DECIMALS.findall(file.stem)]
    # Beside 1.9, the name 1.10 counts on. Decimals of one width sort the same either way.
    counts = any(len(digits) > 1 and digits.endswith("0") for digits in fractions)
    width = 0 if counts else max(map(len, fractions), default=0)

    def padded(file: Path) -> str:
        return DECIMALS.sub(lambda found: found[1] + found[2].ljust(width, "0"), file.stem)

    return natsorted(sorted(files), key=padded, alg=ns.IGNORECASE)


def _upright(file: Path) -> tuple[Image.Image, bool]:
    """The image, and whether the file has more than 8 bits."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            deep = image.mode[0] in "IF" or any(";16" in str(tile[3]) for tile in image.tile)
            upright = ImageOps.exif_transpose(image)
            several = _has_more_frames(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(
            f"{file} cannot be read as an image ({error}); replace it or move it away."
        ) from error
    require(not several, f"{file} holds several frames; save each as an image of its own.")
    return upright, deep and (image.mode[0] in "IF" or image.format in ["PNG", "TIFF"])


def _has_more_frames(image: Image.Image) -> bool:
    """Whether it is a stack or an animation. A thumbnail, or a JPEG's second view, is no frame."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return False
    size = image.size
    image.seek(1)
    return image.size == size


def _pixels(file: Path, image: Image.Image, deep: bool) -> np.ndarray:
    """RGB, laid over black."""
    if image.mode[0] in "IF":
        return np.dstack([np.asarray(image)] * 3)
    if deep:  # Pillow keeps only the top 8 bits of colour.
        bgr = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
        if bgr is None:
            raise UserError(f"{file} cannot be read as an image; replace it or move it away.")
        rgb = bgr[..., ::-1]
    else:
        rgb = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))[..., :3]
    if image.has_transparency_data:
        opacity = np.asarray(image.convert("RGBA"))[..., 3:] / np.float32(255)
        return (rgb * opacity).round().astype(rgb.dtype)
    return rgb
