"""One interactive HTML file about a study."""

from pathlib import Path
from typing import TYPE_CHECKING

from analysis import outputs

if TYPE_CHECKING:
    from analysis.study import Study


def write(
    study: Study, path: str | Path, control: Study | None = None, option: str = "path"
) -> Path:
    """Write the report, with the `control` beside the model. Messages call the path `option`."""
    from analysis.report.page import render

    outputs.check(option, path := Path(path), ".html")
    page = render(study, control)
    with outputs.replacing(option, path) as partial:
        partial.write_text(page, encoding="utf-8")
    return path
