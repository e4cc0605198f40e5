"""Which frame, and which animal, each row of a table labels. What is ambiguous is refused."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from collect.errors import UserError, require
from collect.video.labels.poses import factor_name
from collect.video.labels.sheet import Table, is_number, tidy

# Names of columns, in lower case and with only their letters.
NUMBERED = "(s|id|idx|ind|index|n|no|nr|num|number|count|counter)?"
FRAME = re.compile(f"(video|image|img|n)?frame{NUMBERED}")
FILE = re.compile("(image|img|frame)(file)?(name|path)?|file(name|path)?")
TIME = re.compile("(t|time|timestamp|seconds)(in)?(s|sec|secs|seconds|(?P<ms>ms|msec))?")
SUBJECT = re.compile(
    f"(track|animal|individual|subject|object|particle)({NUMBERED}|name)|id(entity)?"
)
POINT = re.compile(f"(bodypart|keypoint|node)({NUMBERED}|name)")
ADD_FRAME = "a `frame` column that counts from 0"


class Frames(NamedTuple):
    """What is known of the clip."""

    times: np.ndarray
    images: Sequence[Path]
    first: int | None
    """The number that the user says that the labels give to the first frame."""


def take_frames(table: Table, clip: Frames) -> np.ndarray:
    """Each row's frame. The column that tells it is taken out of the table."""
    named = [name for name in _called(table, FILE) if not _is_numeric(table.columns[name])]
    named = [name for name in named if len(set(table.columns[name])) > 1 or len(table.lines) == 1]
    numbered = [name for name in _called(table, FRAME) if _is_numeric(table.columns[name])]
    if clip.images and (found := _by_image(table, clip.images, named)) is not None:
        frames = found
    elif numbered:
        frames = _by_number(table, numbered[0], table.numbers(numbered[0]), clip)
        for other in numbered[1:]:
            require(
                np.ptp(table.numbers(other) - frames) == 0,
                f"{table.path} numbers frames in both {numbered[0]!r} and {other!r}, and they "
                "disagree; rename the one that does not count this clip's frames.",
            )
    elif named:  # stills that were taken from this video, such as img0042.png
        digits = [
            re.findall(r"\d+", PureWindowsPath(cell).stem) for cell in table.columns[named[0]]
        ]
        numbers = np.array([found[-1] if found else "nan" for found in digits], float)
        frames = _by_number(table, named[0], numbers, clip)
    else:
        return _by_time_or_order(table, clip)
    for name in {*named, *numbered}:
        table.columns.pop(name, None)
    return frames


def take_subjects(table: Table, frames: np.ndarray) -> dict[str, np.ndarray]:
    """The rows of each animal or point, if each has its own. A lone animal has no name."""
    repeats = len(np.unique(frames)) < len(frames)
    keys = [*_called(table, SUBJECT), *_called(table, POINT)]
    keys = keys if repeats or table.from_tracker else []
    columns = [cells for cells in map(table.columns.pop, keys) if len(set(cells)) > 1]
    rows: dict[str, dict[int, int]] = defaultdict(dict)
    for row, (frame, *parts) in enumerate(zip(frames.tolist(), *columns, strict=True)):
        subject = factor_name(*(part or "untracked" for part in parts)) if parts else ""
        if (earlier := rows[subject].setdefault(frame, row)) != row:
            raise UserError(
                f"{table.path} labels one frame on lines {table.lines[earlier]} and "
                f"{table.lines[row]}; keep one, or name each row's animal in a `track` column."
            )
    return {subject: np.array([*rows[subject].values()]) for subject in sorted(rows)}


def _called(table: Table, pattern: re.Pattern) -> list[str]:
    return [name for name in table.columns if pattern.fullmatch(_letters(name))]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _is_numeric(cells: Sequence[str]) -> bool:
    return any(map(is_number, cells))


def _by_image(table: Table, images: Sequence[Path], named: list[str]) -> np.ndarray | None:
    """By the column that names the folder's images, whatever its own name, if there is one."""
    known = {tidy(n): frame for frame, file in enumerate(images) for n in (file.stem, file.name)}
    titled = [(name, table.columns[name]) for name in [*named, *table.columns]]
    for name, cells in [*titled, *(("", cells) for cells in table.unnamed)]:
        # A bare number, such as 0007, names an image only under a title such as `file`.
        if _is_numeric(cells) and (
            FRAME.fullmatch(_letters(name)) or name not in _called(table, FILE)
        ):
            continue
        files = [PureWindowsPath(cell).name for cell in cells]  # splits at / and \
        if name in named or not known.keys().isdisjoint(files):
            for line, file in zip(table.lines, files, strict=True):
                require(
                    file in known,
                    f"{table.path}, line {line}: {images[0].parent} has no image {file!r}; "
                    "mend or drop that row.",
                )
            table.columns.pop(name, None)
            return np.array([known[file] for file in files], int)
    return None


def _by_number(table: Table, name: str, numbers: np.ndarray, clip: Frames) -> np.ndarray:
    length, first = len(clip.times), 0 if table.from_tracker else clip.first
    if first is None and np.all(numbers >= 1):
        # Only a count from 1 reaches the number of frames, and only a count from 0 has a 0.
        require(
            numbers.max() >= length,
            f"{table.path} has neither frame 0 nor frame {length} in column {name!r}, so it may "
            "count from 0 or from 1; say which with --first-frame 0 or --first-frame 1.",
        )
        first = int(numbers.max() == length)
    frames = numbers - (first := first or 0)
    _require_rows(
        table,
        name,
        (frames >= 0) & (frames < length) & (frames % 1 == 0),
        f"number its frames from {first} to {first + length - 1}",
    )
    return frames.astype(int)


def _by_time_or_order(table: Table, clip: Frames) -> np.ndarray:
    length, count = len(clip.times), len(table.lines)
    # An empty row is a frame without labels, or only spacing: the count of frames tells which.
    one_each = length in (count, len(table.filled))
    subjects = max((len(set(table.columns[name])) for name in _called(table, SUBJECT)), default=1)
    for name in _called(table, TIME):
        if np.isfinite(clip.times).all() and _is_numeric(table.columns[name]):
            times = table.numbers(name)
            # With a row for each frame, a time is a factor unless the rows are in another order.
            is_key = np.isfinite(times).all() and len(np.unique(times)) * subjects >= count
            if not one_each or (is_key and np.any(np.diff(times) <= 0)):
                return _by_time(table, name, times, clip.times)
    require(
        one_each or not count,
        f"{table.path} has {count} rows of labels for {length} frames; "
        f"give every frame a row, or add {ADD_FRAME}.",
    )
    for name, cells in [*table.columns.items(), *(("", cells) for cells in table.unnamed)]:
        column = f"column {name!r}" if name else "the column without a name"
        require(
            not _is_shuffled_count(cells, subjects, is_index=not name),
            f"{table.path} may not be in the order of the frames, since {column} counts them in "
            f"another; call that column `frame` if it numbers the frames, or else add {ADD_FRAME}.",
        )
    return np.arange(count) if count == length else np.flatnonzero(table.filled)


def _by_time(table: Table, name: str, given: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The frame that is nearest to each row's time."""
    unit = TIME.fullmatch(_letters(name))
    require(
        _letters(name) != "t" or np.any(given % 1 > 0),
        f"column {name!r} of {table.path} may be frames or seconds; call it `frame` or `time`.",
    )
    seconds = given / 1000 if unit and unit["ms"] else given
    half = np.median(np.diff(times)) / 2
    _require_rows(
        table,
        name,
        (seconds >= -half) & (seconds <= times[-1] + half),
        f"give seconds from 0 to {times[-1]:.3f}, or add {ADD_FRAME}",
    )
    del table.columns[name]
    return np.searchsorted((times[:-1] + times[1:]) / 2, seconds)


def _require_rows(table: Table, name: str, valid: np.ndarray, mend: str) -> None:
    if not valid.all():
        row = int(valid.argmin())
        raise UserError(
            f"{table.path}, line {table.lines[row]}: the clip has no frame "
            f"{table.columns[name][row]!r} (column {name!r}); {mend}."
        )


def _is_shuffled_count(cells: Sequence[str], subjects: int, is_index: bool) -> bool:
    """Whether the cells number frames, as 7 or img7.png do, and are not in order.

    They may if they are the rows' index, or count on from 0 or 1, once for each of the subjects.
    """
    numbers = []
    for cell in cells:
        if not (found := re.fullmatch(r"(?:.*[^-.,\d])??(\d{1,9})(?:[.,]0+|\.[a-zA-Z]+)?", cell)):
            return False
        numbers.append(int(found[1]))
    values, repeats = np.unique(numbers, return_counts=True)
    counts = len(values) > 2 and values[0] <= 1 and np.all(np.diff(values) == 1)
    may_be_frames = is_index or (counts and repeats.max() <= subjects)
    return bool(may_be_frames and np.any(np.diff(numbers) <= 0))
