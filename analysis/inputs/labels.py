"""What the names of factors say about them: points, categories, and headings between points."""

import re
from collections.abc import Sequence

import numpy as np

from collect.errors import require

# A whole-numbered factor with one of these words in its name is a set of categories.
CATEGORY_WORDS = {
    *("shape", "class", "category", "kind", "type", "id", "identity", "label"),
    *("color", "colour", "material", "species", "behavior", "behaviour"),
}
MOST_CATEGORIES = 20  # With more, some order of them fits any unit by chance.


def words(name: str) -> list[str]:
    """`Ball_X`, `ball.x` and `ballX` all give `ball` and `x`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def points(names: Sequence[str]) -> dict[str, list[int]]:
    """The columns of each x and y: two names that differ only in that letter."""
    found: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        for letter in re.finditer("[xX]", name):
            before, after = name[: letter.start()], name[letter.end() :]
            partner = before + chr(ord(letter[0]) + 1) + after
            if partner in names:
                rest = re.sub(r"^[\W_]+|[\W_]+$|(?<=[\W_])[\W_]+", "", before + after)
                point = rest or "position"
                found[name if point in found else point] = [column, names.index(partner)]
                break
    return found


def axis(name: str) -> int | None:
    """0 for the name of an x, and 1 for that of a y."""
    return next((number for number, letter in enumerate("xy") if letter in words(name)), None)


def is_categorical(name: str, values: np.ndarray) -> bool:
    levels = np.unique(values[np.isfinite(values)])
    few = len(levels) <= MOST_CATEGORIES and (levels == levels.round()).all()
    return bool(few and CATEGORY_WORDS.intersection(words(name)))


def heading(names: Sequence[str], factors: np.ndarray, tail: str, head: str) -> np.ndarray:
    """The direction from one point to another, in radians from the x axis towards the y axis."""
    known = points(names)
    for point in tail, head:
        choice = f"choose among {', '.join(known)}" if known else "label its x and y"
        require(
            point in known, f"a heading needs {point}, which is not a labelled point; {choice}."
        )
    require(tail != head, f"a heading cannot go from {tail} to itself; name two points.")
    x, y = (factors[:, known[head]] - factors[:, known[tail]]).T
    return np.where(np.hypot(x, y) > 0, np.arctan2(y, x), np.nan)
