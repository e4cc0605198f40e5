"""Putting tables into the pages of docs/."""

from collections.abc import Iterable
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(head)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def fill(page: str, name: str, text: str) -> None:
    """Print a table, and put it in its marked place on a page."""
    print(text, end="\n\n", flush=True)
    above, mark, rest = (DOCS / page).read_text("utf-8").partition(f"<!-- {name} -->\n")
    (DOCS / page).write_text(f"{above}{mark}{text}\n{rest[rest.index('<!-- end -->') :]}", "utf-8")
