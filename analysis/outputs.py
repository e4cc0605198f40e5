"""Writing results without replacing a file that gatelens did not write."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from collect.errors import require
from collect.files import atomic

#: Stored near the start of each figure and page, which is how they are known again.
MARK = "Made by gatelens"
HEAD_BYTES = 1024  # A mark that lies deeper may be that of our figure inside a user's document.
MOST_BYTES = 2**25  # None of our figures and pages is larger, nor is the header of a table.

STILLS = (".png", ".pdf", ".svg")
# An exported table's header. One more column makes the table the user's.
TABLE = re.compile(
    rb"((episode|row|clip|frame|time),)+"
    rb'((factor|unit|ram)/[^,\n]*,|"(factor|unit)/([^"]|"")*",)+'
)
MATPLOTLIB_PDF = b"%PDF-1.4\n%\xac\xdc \xab\xba"
# Before figures had the mark, these were PNG files from matplotlib at 120 dots an inch.
UNMARKED = {"figure2.png", "compare.png"}
UNMARKED_PNG = re.compile(rb"Software\0Matplotlib.*pHYs\0\0\x12\x74", re.DOTALL)


def check(option: str, path: Path, *suffixes: str) -> None:
    """Refuse a file's name before the work, and not after it."""
    require(
        path.suffix.lower() in suffixes, f"{option} is {path}; end it in {' or '.join(suffixes)}."
    )
    require(path.parent.is_dir(), f"{option} is {path}, whose folder does not exist; make it.")
    _require_ours(option, path)


@contextmanager
def replacing(option: str, path: Path) -> Iterator[Path]:
    """Like `atomic`, for a result whose path is set by `option`."""
    with atomic(path, option) as partial:
        yield partial
        _require_ours(option, path)


def _require_ours(option: str, path: Path) -> None:
    require(
        not path.exists() or (path.is_file() and _is_ours(path)),
        f"{path} exists and gatelens did not write it; move it away, or choose another {option}.",
    )


def _is_ours(path: Path) -> bool:
    """An empty file counts too, since nothing is lost with it."""
    suffix, mark = path.suffix.lower(), MARK.encode()
    with path.open("rb") as file:
        data = file.readline(MOST_BYTES) if suffix == ".csv" else file.read(MOST_BYTES)
    match suffix:
        case _ if not data:
            return True
        case ".csv":
            return b"unit/" in data and bool(TABLE.fullmatch(data.rstrip(b"\r\n") + b","))
        case ".html":
            return " · gatelens</title>".encode() in data and b"<footer>" + mark in data
        case ".pdf":
            return data.startswith(MATPLOTLIB_PDF) and b"/Creator (" + mark in data
    head = data[:HEAD_BYTES]
    return mark in head or (path.name in UNMARKED and bool(UNMARKED_PNG.search(head)))
