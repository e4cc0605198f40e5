"""The commands, on a real run of real games."""

import json
import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import learner
from analysis.atariari import classifiers, linear_probes
from analysis.inputs.episodes import Episodes
from analysis.measures import Variables
from analysis.swaps.trials import SwapTest
from collect.shards import open_folder
from collect.shards.origin import Origin, View

FACTORS = {"paddle_x", "ball_x", "ball_y", "lives", "score", "bricks"}


def test_probe_prints_a_table_or_json_and_draws_the_figure(command, breakout_run, tmp_path):
    probe = "analysis.probe", breakout_run, "--frames", 60, "--figure"
    table, hint = command(*probe, tmp_path / "figure.png")
    findings = json.loads(command(*probe, tmp_path / "sweep.gif", "--json").out)
    assert set(findings["factors"]) == FACTORS
    for name, found in findings["factors"].items():
        line = next(line for line in table.splitlines() if name in line)
        assert f"{found['unit']['r']:.3f}" in line and found["verdict"] in line
    assert "Controls" not in table and "--details" in hint
    assert "Next: python -m analysis.report" in hint
    assert np.asarray(Image.open(tmp_path / "figure.png")).std() > 50
    assert Image.open(tmp_path / "sweep.gif").n_frames > 2


def test_export_has_only_held_out_frames(command, breakout_run, breakout_shards, tmp_path):
    command("analysis.export", breakout_run, breakout_shards, "--out", tmp_path / "codes.csv")
    table, model = pd.read_csv(tmp_path / "codes.csv"), learner.load(breakout_run)
    assert set(table.episode) == set(model.run.held_out)
    shard, episode = model.run.unseen()[-1]
    rows = table[table.episode == episode].iloc[::50]
    codes = model.encode(shard.rgb(rows.row.to_numpy()))
    assert rows.filter(like="unit/").to_numpy() == pytest.approx(codes, abs=1e-3)
    assert (rows["factor/lives"] == rows["ram/57"]).all()


def test_export_joins_to_the_original_and_is_written_again(command, breakout_run, world, tmp_path):
    view, path = View((0, 0, 160, 210), (1, 1)), tmp_path / "codes.csv"
    origin = lambda rows: Origin("=a.mp4", "0", view, 3 * rows, rows / 10)  # noqa: E731
    paint = lambda grey: np.full((210, 160, 3), grey, np.uint8)  # noqa: E731
    folder, _ = world(np.arange(4)[:, None], paint, {'a "b", c': np.arange(4.0)}, 2, origin)
    for _ in range(2):
        command("analysis.export", breakout_run, folder, "--out", path)
    table = pd.read_csv(path)
    assert table.iloc[3, :6].tolist() == [1, 1, "./=a.mp4", 9, 0.3, 3]
    assert list(table.columns[2:6]) == ["clip", "frame", "time", 'factor/a "b", c']


def test_compare_scores_the_chosen_factors(command, breakout_run, tmp_path):
    plot, factors = tmp_path / "plot.svg", ("paddle_x", "ball_y")
    options = "--factors", *factors, "--frames", 100, "--json", "--out", plot
    ((result,),) = json.loads(command("analysis.compare", breakout_run, *options).out).values()
    assert tuple(result["r"]) == factors
    unexplained = np.mean([1 - r**2 for r in result["r"].values()])
    assert result["scores"]["unexplained"] == pytest.approx(unexplained)
    assert "MIG" in plot.read_text()


def test_readers_get_real_breakout_frames_right(breakout_shards):
    episodes = Episodes([(s, e) for s in open_folder(breakout_shards) for e in s.episodes])
    index = np.arange(len(episodes))[:: len(episodes) // 1500 + 1]
    train = np.arange(len(index)) % 3 > 0
    factors = Variables.of(episodes.factors[index])
    test = SwapTest(episodes.frames(index), factors, episodes.names, np.c_[[train] * 6].T)
    for name in ["paddle_x", "lives", "ball_x"]:
        judge = test.judges[episodes.names.index(name)]
        assert judge.ceiling > 0.98 and judge.legible > 0.8, name


def test_sharpness_counts_a_wrong_brick_and_a_wrong_digit(breakout_shards, pytestconfig):
    sharpness = runpy.run_path(str(pytestconfig.rootpath / "benchmarks/sharpness.py"))["sharpness"]
    shard = open_folder(breakout_shards)[0]
    frames = shard.rgb(np.array([0, shard.length - 1]))
    spoiled = frames.copy()
    spoiled[0, 57:63, 8:16] = 0
    spoiled[0, :17, 90:] = frames[1, :17, 90:]
    model = SimpleNamespace(encode=np.copy, decode=lambda _: spoiled)
    assert sharpness(model, frames) == {"bricks": 215 / 216, "lives": 0.5, "score": 1}


def test_atariari_stands_beside_the_published_row(command, breakout_run, monkeypatch):
    monkeypatch.setattr(classifiers, "EPOCHS", 10)
    monkeypatch.setattr(linear_probes, "SHORT_LIFE", 10)
    lines = command("analysis.atariari", breakout_run).out.splitlines()
    _, units, waves, *published = next(line for line in lines if "player_x" in line).split()
    assert published == ["0.34", "0.70", "0.57", "0.81", "0.96"]
    assert 0 <= float(units) < float(waves) <= 1


def test_mistakes_are_named(refusal, breakout_run, tmp_path):
    run = breakout_run
    for cause, *line in [
        ("is not a run", "analysis.probe", tmp_path),
        ("--frames", "analysis.probe", run, "--frames", 0),
        ("--figure", "analysis.probe", run, "--figure", "figure.doc"),
        ("two labelled points", "analysis.probe", run, "--heading", "ball"),
        ("choose among ball", "analysis.probe", run, "--heading", "ball", "nose"),
        ("folder does not exist", "analysis.export", run, "--out", tmp_path / "no" / "codes.csv"),
        ("nothing does not exist", "analysis.report", run, tmp_path / "nothing"),
        ("padle; choose among", "analysis.compare", run, "--frames", 20, "--factors", "padle"),
    ]:
        assert cause in refusal(*line)


def test_commands_import_nothing_heavy_before_they_run():
    code = (
        "import sys, analysis.atariari.__main__, analysis.compare.__main__, analysis.export; "
        "import analysis.probe, analysis.report.__main__; "
        "sys.exit(bool({'torch', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
