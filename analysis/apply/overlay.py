"""The clip as an MP4 that a browser plays, with each thing marked and units' traces beneath."""

from fractions import Fraction
from pathlib import Path
from typing import IO

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from analysis.apply.table import Columns, Summary
from analysis.outputs import MARK
from collect.console import progress
from collect.shards import View
from collect.video.clip import Clip
from collect.video.frames import Crop, fit, view_of

SIDES = 480, 720  # The picture's longer side is kept between these.
NARROWEST = 480  # pixels; the traces need room beside their names
TRACES, TRACE_HEIGHT, NAME_WIDTH = 8, 26, 150
AROUND = 90  # frames that the traces show on each side of the present one
TRAIL = 20  # frames
RING, ARROW = 7, 30  # pixels
IMAGES_A_SECOND = 10
TICKS = 90_000  # in a second
BT601 = 6  # FFmpeg's number for the colour space into which it converts RGB
SHIFT = 4  # OpenCV draws in sixteenths of a pixel
PAPER, INK, FAINT = (24, 24, 24), (235, 235, 235), (70, 70, 70)
# Okabe and Ito's palette, which colour-blind readers can tell apart, less its black.
COLOURS = [
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (204, 121, 167),
    (213, 94, 0),
    (0, 114, 178),
]

Colour = tuple[int, int, int]


def write_overlay(
    path: Path, clip: Clip, crop: Crop | None, columns: Columns, summary: Summary, rows: IO[bytes]
) -> None:
    """`rows` holds the float64 units of every frame."""
    with (
        av.open(str(path.absolute()), "w", "mp4", options={"movflags": "+faststart"}) as film,
        progress(f"Drawing {clip.name}", summary.rows) as advance,
    ):
        stream = film.add_stream("libx264", options={"preset": "veryfast", "crf": "23"})
        stream.metadata["handler_name"] = MARK  # the one name that lies at the file's start
        stream.cctx.pix_fmt, stream.cctx.colorspace = "yuv420p", BT601
        stream.cctx.time_base, tick = Fraction(1, TICKS), -1
        for picture in clip.pictures():
            whole = view_of(picture.shape, crop, None, clip.frame_name(picture.number))
            if tick < 0:
                sheet = Sheet(whole.size, columns, summary)
                stream.cctx.height, stream.cctx.width = sheet.blank.shape[:2]
            scale = sheet.size[1] / whole.crop[2], sheet.size[0] / whole.crop[3]
            view = View(whole.crop, scale)
            window = _window(rows, picture.number, len(columns.names))
            drawn = sheet.draw(fit(clip.rgb(picture), view), view, window, picture.number)

            frame = av.VideoFrame.from_ndarray(drawn, "rgb24")
            time = picture.number / IMAGES_A_SECOND if np.isnan(picture.time) else picture.time
            frame.pts = tick = max(tick + 1, round(time * TICKS))
            frame.time_base = Fraction(1, TICKS)
            film.mux(stream.encode(frame))
            advance(1)
        film.mux(stream.encode())


def _window(rows: IO[bytes], number: int, units: int) -> NDArray:
    """The units of the frames around one, with NaN beyond the clip's ends."""
    window, first = np.full((2 * AROUND + 1, units), np.nan), max(number - AROUND, 0)
    rows.seek(first * window[0].nbytes)
    read = np.frombuffer(rows.read((number + AROUND + 1 - first) * window[0].nbytes))
    window[first - number + AROUND :].flat[: len(read)] = read
    return window


class Sheet:
    """The layout of an overlay's frames."""

    def __init__(self, size: tuple[int, int], columns: Columns, summary: Summary) -> None:
        zoom = np.clip(max(size), *SIDES) / max(size)
        # H.264 needs even sides.
        height, width = self.size = [2 * max(1, round(side * zoom / 2)) for side in size]
        self.columns, self.summary = columns, summary
        self.colours = dict.fromkeys(range(len(columns.names)), INK)
        for number, thing in enumerate(columns.things):
            self.colours |= dict.fromkeys(thing.units, COLOURS[number % len(COLOURS)])

        # Each thing's pose, then what belongs to no thing. Context and shape say little alone.
        poses = [u for thing in columns.things for u in (*thing.xy, thing.angle) if u is not None]
        owned = {unit for thing in columns.things for unit in thing.units}
        others = [unit for unit in range(len(columns.names)) if unit not in owned]
        context = [unit for unit in others if columns.names[unit].startswith("context")]
        others = [unit for unit in others if unit not in context]
        room = TRACES - min(len(others), TRACES // 4)
        units = [*poses[:room], *others, *poses[room:], *context]
        self.traced = [unit for unit in units if summary.high[unit] > summary.low[unit]][:TRACES]

        rows = height + TRACE_HEIGHT * (len(self.traced) + 1)
        self.blank = np.full((rows, max(width, NARROWEST), 3), PAPER, np.uint8)
        self.left = (self.blank.shape[1] - width) // 2
        self.times = np.linspace(NAME_WIDTH, self.blank.shape[1] - RING, 2 * AROUND + 1)
        for line, unit in enumerate(self.traced, 1):
            top = height + TRACE_HEIGHT * line
            self.blank[top] = FAINT
            _write(self.blank, columns.names[unit], (RING, top + 18), self.colours[unit])
        self.blank[height + TRACE_HEIGHT :, round(self.times[AROUND])] = INK

    def draw(self, pixels: NDArray, view: View, window: NDArray, number: int) -> NDArray:
        sheet, (height, width) = self.blank.copy(), self.size
        for thing in self.columns.things:
            path, colour = view.to_stored(window[:, thing.xy]), self.colours[thing.size]
            if np.isfinite(centre := path[AROUND]).all():
                _lines(pixels, path[AROUND - TRAIL : AROUND + 1], colour)
                x, y = centre.clip(-width, 2 * width).round().astype(int).tolist()
                cv2.circle(pixels, (x, y), RING, colour, 2, cv2.LINE_AA)
                _write(pixels, thing.name.split()[-1], (x + RING + 3, y - RING - 3), colour)
                if thing.angle is not None:
                    angle = window[AROUND, thing.angle]
                    step = np.multiply([np.cos(angle), np.sin(angle)], view.scale)
                    tip = ((x, y) + ARROW * step / np.hypot(*step)).round().astype(int).tolist()
                    cv2.arrowedLine(pixels, (x, y), tip, colour, 2, cv2.LINE_AA, tipLength=0.3)
        sheet[:height, self.left : self.left + width] = pixels

        _write(sheet, f"frame {number}", (RING, height + 18), INK)
        for line, unit in enumerate(self.traced, 1):
            low, high, values = self.summary.low[unit], self.summary.high[unit], window[:, unit]
            if unit in self.columns.angles:  # no line across the jump from pi to -pi
                values = np.where(abs(np.diff(values, prepend=values[0])) > np.pi, np.nan, values)
            bottom = height + TRACE_HEIGHT * (line + 1) - 2
            y = bottom - (TRACE_HEIGHT - 4) * (values - low) / (high - low)
            _lines(sheet, np.c_[self.times, y], self.colours[unit])
        return sheet


def _write(picture: NDArray, text: str, corner: tuple[int, int], colour: Colour) -> None:
    cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)


def _lines(picture: NDArray, points: NDArray, colour: Colour) -> None:
    """Through the points, with gaps where they are NaN."""
    known = np.flatnonzero(np.isfinite(points[:, 0] + points[:, 1]))
    fine = (points[known] * 2**SHIFT).round().astype(np.int32)
    if len(known):
        pieces = np.split(fine, np.flatnonzero(np.diff(known) > 1) + 1)
        cv2.polylines(picture, pieces, False, colour, 2, cv2.LINE_AA, SHIFT)
