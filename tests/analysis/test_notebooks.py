import shutil
from pathlib import Path

import nbformat
import numpy as np
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

import analysis
from learner.runs.folder import Run

CHECKS = {
    "edit_the_code": "before = picture.value\n"
    "for slider in sliders.values(): slider.value = slider.max\n"
    "assert picture.value != before\n"
    "assert any('paddle_x' in s.description for s in sliders.values()) == bool(study.names)",
    "explore_ram": "assert len(best) == (128 if study.ram.size else 10) and best.score.max() > 0",
    "paddle_and_lives": "assert names == ['paddle_x', 'lives'] * bool(study.names)",
}


def test_notebooks_run_as_shipped_and_on_a_video(breakout_run, world, tmp_path):
    """They share a kernel, cleared between them, because imports are most of their time."""
    shutil.copytree(breakout_run, tmp_path / "demo/run")
    (folder := tmp_path / "analysis/notebooks").mkdir(parents=True)
    shard, _ = Run(breakout_run).unseen()[0]
    frames = shard.rgb(np.arange(20, 60, 2))  # stored again without labels or RAM
    video, _ = world(np.arange(20)[:, None], lambda row: frames[row], {}, episodes=2)
    cells = []
    for settings in "FRAMES = 150", f"SHARDS, FRAMES = {str(video)!r}, 20":
        for path in sorted((Path(analysis.__file__).parent / "notebooks").glob("*.ipynb")):
            first, *rest = nbformat.read(path, 4).cells
            cells += [new_code_cell("%reset -f"), first, new_code_cell(settings), *rest]
            cells.append(new_code_cell(CHECKS[path.stem]))
    for number, cell in enumerate(cells):
        cell.id = str(number)
    done = NotebookClient(new_notebook(cells=cells)).execute(cwd=folder)
    outputs = [output for cell in done.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 5 + 3
