"""Your own video: clips are cut into separate stretches, and each stretch is an episode."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import tyro

from collect.console import next_command, stderr
from collect.errors import require

if TYPE_CHECKING:
    from collect.video.stretches import Source

MIN_SIDE = 16


@dataclass(frozen=True)
class Options:
    """Write video files or folders of images as shards."""

    paths: tyro.conf.Positional[tuple[Path, ...]]
    """Video files, or folders of images. Each is one clip."""
    out: Path = Path("shards")
    """The folder to fill."""
    labels: tuple[Path, ...] = ()
    """A file for each clip: DeepLabCut's CSV, SLEAP's CSV or analysis h5, or a CSV with a column
    for each factor."""
    size: int = 210
    """Frames are shrunk until their longer side has at most this many pixels."""
    stride: int = 1
    """Keep one frame in this many."""
    crop: tuple[int, int, int, int] | None = None
    """Left, top, width and height to keep, in pixels of the upright frame before shrinking."""
    first_frame: Literal[0, 1] | None = None
    """The number that the labels give to a clip's first frame, where the file does not show it."""


def _sources(options: Options) -> list[Source]:
    from collect.video.frames import open_clip
    from collect.video.stretches import MIN_FRAMES, Source

    clips = [open_clip(path) for path in options.paths]
    digests = [clip.digest for clip in clips]
    for clip in clips:
        require(
            digests.count(clip.digest) == 1,
            f"{clip.path} is given twice, so held-out frames would be trained on; drop one copy.",
        )
    sources = [Source.of(clip, options.crop, options.size) for clip in clips]
    for source in sources:
        require(
            len(source.times) > options.stride,
            f"{source.clip.path} has {len(source.times)} frame(s), no pair at --stride "
            f"{options.stride}; give a longer video, or a folder of images.",
        )
    require(
        sum(len(source.times) for source in sources) >= MIN_FRAMES * options.stride,
        f"fewer than {MIN_FRAMES} frames at --stride {options.stride} leave none to hold out; "
        "give more video, or a smaller --stride.",
    )
    return sources


def _add_labels(options: Options, sources: "list[Source]") -> None:
    """Give every clip every factor. One that its own file lacks is absent throughout."""
    import numpy as np

    from collect.video import labels

    for path, source in zip(options.labels, sources, strict=False):
        images = source.clip.files if source.clip.path.is_dir() else []
        source.labels = labels.read(path, source.times, images, options.first_frame)
    names = dict.fromkeys(name for source in sources for name in source.labels)
    for source in sources:
        absent = np.full(len(source.times), np.nan)
        source.labels = {name: source.labels.get(name, absent) for name in names}


def main(options: Options) -> None:
    from collect.folder import fill
    from collect.shards import MAX_SIDE, open_folder
    from collect.video.clip import files_digest
    from collect.video.stretches import Stretches, described

    require(options.paths, "no clip was given; name a video file or a folder of images.")
    require(options.stride >= 1, "--stride must be at least 1.")
    require(MIN_SIDE <= options.size <= MAX_SIDE, f"--size must be {MIN_SIDE} to {MAX_SIDE}.")
    require(
        len(options.labels) in (0, len(options.paths)),
        f"--labels names {len(options.labels)} file(s) for {len(options.paths)} clip(s); "
        "give one for each clip, in the same order.",
    )
    for path in options.labels:
        require(path.is_file(), f"{path} is not a file; give --labels a CSV, or SLEAP's h5.")
    sources = _sources(options)
    _add_labels(options, sources)
    stretches = Stretches(sources, options.stride)
    settings = {
        "source": "video",
        "clips": [files_digest(source.clip.files) for source in sources],
        "labels": files_digest(options.labels) if options.labels else None,
        **{name: getattr(options, name) for name in ["size", "stride", "crop", "first_frame"]},
        **{f"{name}_version": version(name) for name in ["av", "pillow"]},
    }
    fill(options.out, settings, len(stretches.all), stretches, workers=1)
    print(
        f"{options.out}: {sum(shard.length for shard in open_folder(options.out)):,} frames of "
        f"{described(stretches.size)} in {len(stretches.all):,} stretches"
    )
    stderr.print(f"Factors: {', '.join(sources[0].labels) or 'none'}")
    next_command("learner.train", options.out)
