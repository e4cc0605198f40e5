"""A video file or a folder of images, as a stream of upright RGB frames.

Opening a clip reads it through once: the frame count in a header is often wrong, and damage should
show before anything is written. That gives `length`, and `sizes`, the first frame of each size.
"""

import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from collect.console import progress
from collect.errors import UserError, extra, require

with extra("video"):
    import av
    from natsort import natsorted, ns

IMAGE_SUFFIXES = {".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm"}
IMAGE_SUFFIXES |= {".tif", ".tiff", ".webp"}
MAX_PIXELS = 80_000_000
# Cameras put 8, 10 or 12 bits into 16-bit files, which would be black if read at full range.
WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**16 - 1)


class Video:
    """The first video stream of a file, shown as a player would show it."""

    def __init__(self, path: Path) -> None:
        self.path, self.files, self.length = path, [path], 0
        self.sizes: dict[tuple[int, int], int] = {}
        self.matrix: np.ndarray = np.eye(2)
        times = []
        with progress(f"Checking {path.name}, bytes", path.stat().st_size) as advance:
            for frame, _ in self._decode(advance):
                if not self.length and (shown := frame.side_data.get("DISPLAYMATRIX")):
                    self.matrix = np.frombuffer(bytes(shown), np.int32).reshape(3, 3)[:2, :2]
                self.sizes.setdefault((frame.width, frame.height), self.length)
                self.length += 1
                times.append(frame.time)
        stamps = np.array(times, float)
        self.times = stamps - stamps[:1]

    def frames(self, start: int, stride: int) -> Iterator[np.ndarray]:
        # Phones store the picture as the sensor lay, and a matrix that turns or mirrors it.
        sideways = abs(self.matrix[0, 1]) > abs(self.matrix[0, 0])
        across, down = np.diag(self.matrix[::-1] if sideways else self.matrix)
        for frame, pixel_width in islice(self._decode(), start, None, stride):
            rgb = frame.to_ndarray(width=round(frame.width * pixel_width), format="rgb24")
            rgb = rgb.swapaxes(0, 1) if sideways else rgb
            yield rgb[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]

    def frame_name(self, number: int) -> str:
        return f"frame {number} of {self.path}"

    def _decode(
        self, advance: Callable[[int], None] = lambda size: None
    ) -> Iterator[tuple[av.VideoFrame, float]]:
        try:
            # An absolute path, so that a name with a colon is not taken for an address.
            with av.open(str(self.path.absolute()), metadata_errors="ignore") as container:
                require(container.streams.video, f"{self.path} has no pictures; give a video.")
                stream = container.streams.video[0]
                stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
                stream.thread_type = "AUTO"
                for packet in container.demux(stream):
                    require(
                        not packet.is_corrupt,
                        f"{self.path} is cut short or damaged; copy or export it again.",
                    )
                    advance(packet.size)
                    for frame in packet.decode():
                        yield frame, float(stream.sample_aspect_ratio or 1)
        except av.FFmpegError as error:
            raise UserError(
                f"{self.path} cannot be read as a video ({error.strerror}); "
                "copy or export it again."
            ) from error


class Images:
    """The images of a folder, in the order that people number them: 2 before 10."""

    def __init__(self, path: Path) -> None:
        self.path = path
        images = (file for file in path.glob("[!.]*") if file.suffix.lower() in IMAGE_SUFFIXES)
        self.files = natsorted(sorted(images), key=lambda file: file.stem, alg=ns.IGNORECASE)
        require(
            self.files,
            f"{path} holds no PNG, JPEG, TIFF or like images; "
            "name the folder that has them, or the video files themselves.",
        )
        self.length = len(self.files)
        self.times = np.full(self.length, np.nan)
        self.sizes: dict[tuple[int, int], int] = {}
        brightest = 0.0
        with progress(f"Checking {path.name}", self.length) as advance:
            for number, file in enumerate(self.files):
                image = _upright(file)
                self.sizes.setdefault(image.size, number)
                if _is_deep(image):
                    brightest = max(brightest, float(np.nan_to_num(np.asarray(image)).max()))
                advance(1)
        self.white = next(white for white in (*WHITES, brightest) if white >= brightest)

    def frames(self, start: int, stride: int) -> Iterator[np.ndarray]:
        for file in self.files[start::stride]:
            image = _upright(file)
            if _is_deep(image):
                grey = np.nan_to_num(np.asarray(image)) * (255 / self.white)
                image = Image.fromarray(grey.round().clip(0, 255).astype(np.uint8))
            if image.has_transparency_data:
                black = Image.new("RGBA", image.size, "black")
                image = Image.alpha_composite(black, image.convert("RGBA"))
            yield np.asarray(image.convert("RGB"))

    def frame_name(self, number: int) -> str:
        return str(self.files[number])


Clip = Video | Images


def open_clip(path: Path) -> Clip:
    require(path.exists(), f"{path} does not exist; give a video file or a folder of images.")
    return Images(path) if path.is_dir() else Video(path)


def _is_deep(image: Image.Image) -> bool:
    """Grey of more than 8 bits, which Pillow would clip. It scales deep colour by itself."""
    return image.mode[0] in "IF"


def _upright(file: Path) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            return ImageOps.exif_transpose(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(
            f"{file} cannot be read as an image ({error}); replace it or move it away."
        ) from error
