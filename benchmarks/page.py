"""Putting tables into docs/results.md."""

import re
from collections.abc import Iterable
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/results.md"


def table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(head)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def fill(name: str, text: str) -> None:
    """Print a table, and put it in its marked place."""
    print(text, end="\n\n", flush=True)
    place = f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
    page = re.sub(place, f"{text}\n", PAGE.read_text("utf-8"), count=1, flags=re.DOTALL)
    PAGE.write_text(page, "utf-8")
