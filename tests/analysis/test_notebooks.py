from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

import analysis

CHECKS = {
    "edit_the_code": "before = picture.value\n"
    "for slider in sliders.values(): slider.value = slider.max\n"
    "assert picture.value != before",
    "explore_ram": "assert len(best) == 128 and best.score.max() > 0.5",
    "paddle_and_lives": "assert 0 < findings.factors['paddle_x'].unit.r <= 1",
}


def test_notebooks_run_from_their_first_cell(breakout_run, tmp_path):
    """They share a kernel, cleared between them, because imports are most of their time."""
    cells = []
    for path in sorted((Path(analysis.__file__).parent / "notebooks").glob("*.ipynb")):
        first, *rest = nbformat.read(path, 4).cells
        assert first.source.startswith("RUN = ")
        first.source += f"\nRUN, FRAMES = {str(breakout_run)!r}, 150"
        cells += [new_code_cell("%reset -f"), first, *rest, new_code_cell(CHECKS[path.stem])]
    for number, cell in enumerate(cells):
        cell.id = str(number)
    done = NotebookClient(new_notebook(cells=cells)).execute(cwd=tmp_path)
    outputs = [output for cell in done.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 4
