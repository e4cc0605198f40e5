"""Only files that gatelens wrote are replaced."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from analysis import figures, outputs, report, sweeps
from collect.errors import UserError


@pytest.mark.parametrize(
    ("module", "option", "name", "content"),
    [
        ("export", "--out", "labels.csv", "frame,time,ball_x\n0,0.0,3\n"),
        ("export", "--out", "codes.csv", "episode,row,unit/a,my notes\n0,0,1,good\n"),
        ("report", "--out", "index.html", "<title>Mine</title> Made by gatelens"),
        ("probe", "--figure", "mine.svg", "<svg>" + " " * 2000 + outputs.MARK),
        ("probe", "--figure", "paper.pdf", f"%PDF-1.5 /Creator ({outputs.MARK})"),
        ("compare", "--out", "compare.png", "a picture"),
    ],
)
def test_a_users_file_is_refused_before_any_work(refusal, tmp_path, module, option, name, content):
    (path := tmp_path / name).write_text(content)
    message = refusal(f"analysis.{module}", tmp_path / "no run", option, path)
    assert f"gatelens did not write it; move it away, or choose another {option}" in message
    assert path.read_text() == content


@pytest.mark.parametrize("suffix", [".png", ".pdf", ".SVG", ".gif", ".html"])
def test_our_own_files_are_written_again(toy, tmp_path, suffix):
    study, path = toy(frames=20, names=()), tmp_path / f"mine{suffix}"
    path.touch()
    write = {
        ".gif": lambda: figures.animate(study, [sweeps.Row(3, "lives")], path),
        ".html": lambda: report.write(study, path),
    }.get(suffix, lambda: figures.save(Figure((1, 1)), path))
    write()
    outputs.check("--out", path, suffix.lower())
    assert path.stat().st_size


def test_an_earlier_versions_figure_is_replaced_and_a_users_is_not(tmp_path):
    Figure((1, 1), dpi=120).savefig(tmp_path / "figure2.png")
    figures.save(Figure((2, 2)), tmp_path / "figure2.png")
    assert Image.open(tmp_path / "figure2.png").size == (200, 200)
    for name, dpi in ("compare.png", 100), ("mine.png", 120):
        Figure((1, 1), dpi=dpi).savefig(tmp_path / name)
        with pytest.raises(UserError, match="did not write it"):
            figures.save(Figure((2, 2)), tmp_path / name)
        assert np.shape(Image.open(tmp_path / name))[:2] == (dpi, dpi)


def test_the_probe_answers_when_its_figure_cannot_be_written(command, breakout_run, monkeypatch):
    def read_only(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Figure, "savefig", read_only)  # since root may write anywhere
    printed = command("analysis.probe", breakout_run, "--frames", 20)
    assert "paddle_x" in printed.out
    assert "Figure 2 is left out" in printed.err and "another --figure" in printed.err
