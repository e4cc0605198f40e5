"""`python -m analysis.apply RUN VIDEO`"""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

from tyro.conf import Positional, arg

from analysis import outputs
from collect import cli
from collect.console import next_command, stderr
from collect.errors import require


@dataclass
class Options:
    """Write a CSV table of a run's units, with a row for every frame of a video."""

    run: Positional[Path]
    """A folder that learner.train wrote."""
    video: Positional[Path]
    """A video file or a folder of images."""
    out: Path | None = None
    """The table to write. Default: in RUN, named after the video and its contents."""
    overlay: Annotated[tuple[Path, ...] | None, arg(metavar="[FILE]")] = None
    """Also write an MP4 with the things marked and the units' traces. Default: beside the table."""
    crop: tuple[int, int, int, int] | None = None
    """Left, top, width and height of the part to read. Default: the crop that the run was given."""


def main(options: Options) -> None:
    require(
        len(options.overlay or ()) <= 1, "--overlay takes one file or none; put it after VIDEO."
    )
    from collect.video.frames import open_clip

    clip = open_clip(options.video)

    import cv2

    import learner
    from analysis.apply.overlay import write_overlay
    from analysis.apply.table import Columns, Summary, rows_of, write_rows

    model = learner.load(options.run)
    cv2.setNumThreads(0)  # frames are too small to share out, and its idle threads spin
    # Labs give many recordings one name, and the second must not replace the first one's table.
    table = options.out or options.run / f"{Path(clip.name).stem}-{clip.digest[:6]}.csv"
    outputs.check("--out", table, ".csv")
    film = None
    if options.overlay is not None:
        (film,) = options.overlay or [table.with_name(f"{table.stem}-overlay.mp4")]
        outputs.check("--overlay", film, ".mp4")
        require(
            not (film.exists() and film.samefile(options.video)),
            f"--overlay is {film}, the video itself; choose another name.",
        )

    columns, crop = Columns.of(model), options.crop or model.run.crop
    summary = Summary(model.units)
    with ExitStack() as stack:
        with outputs.replacing("--out", table) as partial, partial.open("wb") as file:
            # The overlay shows each trace's range and future, so it needs a second pass.
            kept = stack.enter_context(TemporaryFile(dir=film.parent)) if film else None
            file.write(columns.header)
            for frames, units in rows_of(model, columns, clip, crop):
                write_rows(file, frames, units)
                summary.add(units)
                if kept:
                    kept.write(units.tobytes())
        stderr.print(summary.describe(columns))
        print(table)
        if film and kept:
            with outputs.replacing("--overlay", film) as partial:
                write_overlay(partial, clip, crop, columns, summary, kept)
            print(film)
        else:
            given = ["--out", table] * bool(options.out)
            given += ["--crop", *options.crop] if options.crop else []
            next_command("analysis.apply", options.run, options.video, *given, "--overlay")


if __name__ == "__main__":
    cli.run(Options, main)
