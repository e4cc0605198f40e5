"""Your own video: clips are cut into separate stretches, and each stretch is an episode."""

import hashlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tyro

from collect.console import next_command, stderr
from collect.errors import UserError, require

if TYPE_CHECKING:
    from collect.shards import Episode
    from collect.video.clips import Clip

MIN_SIDE = 16
MIN_FRAMES = 9  # three stretches: to train on, to pick units on, and to score them on
# A stretch is held in memory, so it has at most this many frames and this many bytes.
STRETCH_FRAMES, STRETCH_BYTES = 250, 2**27
# The share of each stretch that is left out, so that held-out frames do not adjoin trained ones.
GAP = 0.05


@dataclass(frozen=True)
class Options:
    """Write video files or folders of images as shards."""

    paths: tyro.conf.Positional[tuple[Path, ...]]
    """Video files, or folders of images. Each is one clip."""
    out: Path = Path("shards")
    """The folder to fill."""
    labels: tuple[Path, ...] = ()
    """A CSV for each clip, with a column for each factor and a row for each frame."""
    size: int = 210
    """Frames are shrunk until their longer side has at most this many pixels."""
    stride: int = 1
    """Keep one frame in this many."""
    crop: tuple[int, int, int, int] | None = None
    """Left, top, width and height to keep, in pixels of the upright frame before shrinking."""


def stretches(lengths: list[int], longest: int) -> list[tuple[int, range]]:
    """Cut clips of these lengths into (clip, frames): 50 of them, or 10 where frames are few."""
    total = sum(lengths)
    period = min(longest, max(total // 50, min(total // 10, 20), 3))
    found = []
    for clip, length in enumerate(lengths):
        count = min(-(-length // period), max(1, length // 3))
        starts = [length * number // count for number in range(count)]
        gap = max(1, round(GAP * period))
        stops = [start - gap for start in starts[1:]] + [length]
        found += [(clip, range(*ends)) for ends in zip(starts, stops, strict=True)]
    return found


def fit(frame: np.ndarray, options: Options, name: Path) -> np.ndarray:
    """Crop a frame, and shrink it."""
    import cv2

    if options.crop:
        left, top, width, height = options.crop
        require(
            0 <= left < left + width <= frame.shape[1] and 0 <= top < top + height <= len(frame),
            f"--crop does not lie within the {_described(frame.shape)} frames of {name}; "
            "give left, top, width and height.",
        )
        frame = frame[top : top + height, left : left + width]
    scale = min(1, options.size / max(frame.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in frame.shape[:2])
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)


class Reader:
    """Makes the shards. Asked in order, it decodes each clip once, as seeking is not exact."""

    def __init__(self, options: Options, clips: "list[Clip]", labels: list[dict]) -> None:
        self.options, self.clips, self.labels = options, clips, labels
        self.shape = _common_shape(clips, options)
        lengths = [len(range(0, clip.length, options.stride)) for clip in clips]
        longest = min(STRETCH_FRAMES, STRETCH_BYTES // int(np.prod(self.shape)))
        self.stretches = stretches(lengths, longest)
        self.digests = [_digest(clip.files) for clip in clips]
        self.reading: int | None = None

    def __call__(self, number: int) -> "list[Episode]":
        from collect.shards import Episode, Origin, View

        index, kept = self.stretches[number]
        clip, stride = self.clips[index], self.options.stride
        if self.reading != index:
            self.reading = index
            self.stream = enumerate(clip.frames(kept.start * stride, stride), kept.start)
        frames = np.empty((len(kept), *self.shape), np.uint8)
        for place, frame in self.stream:
            if place in kept:
                frames[place - kept.start] = fit(frame, self.options, clip.path)
            if place == kept[-1]:
                factors = {n: values[::stride][kept] for n, values in self.labels[index].items()}
                crop = self.options.crop or (0, 0, frame.shape[1], frame.shape[0])
                view = View(crop, (self.shape[1] / crop[2], self.shape[0] / crop[3]))
                numbers = np.array(kept) * stride
                origin = Origin(
                    clip.path.name, self.digests[index], view, numbers, clip.times[numbers]
                )
                return [Episode(number, frames, factors=factors, origin=origin)]
        raise UserError(f"{clip.path} changed while it was being read; run the command again.")


def _common_shape(clips: "list[Clip]", options: Options) -> tuple[int, ...]:
    shapes = {
        clip.frame_name(number): fit(next(clip.frames(number, 1)), options, clip.path).shape
        for clip in clips
        for number in clip.sizes.values()
    }
    first = next(iter(shapes.values()))
    for name, shape in shapes.items():
        require(
            shape == first,
            f"{name} comes to {_described(shape)} but the first frame to {_described(first)}; "
            "--crop to a part that all frames have.",
        )
    return first


def _described(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} by {shape[0]}"


def _digest(files: list[Path]) -> str:
    """Names the contents, so that files may move between a stopped run and the next."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _clips(options: Options) -> "list[Clip]":
    from collect.video.clips import open_clip

    clips = [open_clip(path) for path in options.paths]
    for clip in clips:
        require(
            clip.length > options.stride,
            f"{clip.path} has {clip.length} frame(s), no pair at --stride {options.stride}; "
            "give a longer video, or a folder of images.",
        )
    require(
        sum(clip.length for clip in clips) >= MIN_FRAMES * options.stride,
        f"fewer than {MIN_FRAMES} frames at --stride {options.stride} leave none to hold out; "
        "give more video, or a smaller --stride.",
    )
    return clips


def _labels(options: Options, clips: "list[Clip]") -> list[dict[str, np.ndarray]]:
    """Each clip's factors, a value for every frame of the original."""
    from collect.video import labels

    if not options.labels:
        return [{} for _ in clips]
    tables = [
        labels.read(path, clip.length, clip.files if clip.path.is_dir() else [])
        for path, clip in zip(options.labels, clips, strict=True)
    ]
    names = dict.fromkeys(name for table in tables for name in table)
    return [
        {name: table.get(name, np.full(clip.length, np.nan)) for name in names}
        for table, clip in zip(tables, clips, strict=True)
    ]


def main(options: Options) -> None:
    from collect.folder import fill
    from collect.shards import MAX_SIDE

    require(options.paths, "no clip was given; name a video file or a folder of images.")
    require(options.stride >= 1, "--stride must be at least 1.")
    require(MIN_SIDE <= options.size <= MAX_SIDE, f"--size must be {MIN_SIDE} to {MAX_SIDE}.")
    require(
        len(options.labels) in (0, len(options.paths)),
        f"--labels names {len(options.labels)} file(s) for {len(options.paths)} clip(s); "
        "give one CSV for each clip, in the same order.",
    )
    clips = _clips(options)
    digests = [_digest(clip.files) for clip in clips]
    for clip, digest in zip(clips, digests, strict=True):
        require(
            digests.count(digest) == 1,
            f"{clip.path} is given twice, so held-out frames would be trained on; drop one copy.",
        )
    reader = Reader(options, clips, _labels(options, clips))
    settings = {
        "source": "video",
        "clips": digests,
        "labels": _digest([*options.labels]) if options.labels else None,
        **{name: getattr(options, name) for name in ["size", "stride", "crop"]},
        **{f"{name}_version": version(name) for name in ["av", "pillow"]},
    }
    fill(options.out, settings, len(reader.stretches), reader, workers=1)
    print(
        f"{options.out}: {sum(len(kept) for _, kept in reader.stretches):,} frames of "
        f"{_described(reader.shape)} in {len(reader.stretches):,} stretches"
    )
    stderr.print(f"Factors: {', '.join(reader.labels[0]) or 'none'}")
    next_command("learner.train", options.out)
