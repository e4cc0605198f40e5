"""Sweeps of a few steps of the conv network, on the toy game."""

import json
import shutil
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from analysis.experiment import running, sweep
from analysis.experiment.options import Experiment
from analysis.experiment.plan import plan
from collect.shards import Episode, write
from learner.options import Choices, flag

QUICK = {"preset": "conv", "steps": 2, "batch": 2, "units": 4, "frames": 40, "factors": "paddle_x"}
LINE = [f"{flag(name)}={value}" for name, value in QUICK.items()]


@pytest.fixture
def shards(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(toy.games(6, 30)[0], "toy"))


def test_every_option_of_training_takes_several_values_and_keeps_its_help(command, capsys):
    with pytest.raises(SystemExit):
        command("analysis.experiment", "--help")
    manual = " ".join(capsys.readouterr().out.split())
    assert all(f"{flag(field.name)} [" in manual for field in fields(Choices))
    assert "The code's width" in manual


def test_combinations_that_differ_in_an_unused_option_are_one_run(shards, capsys):
    grid = {"preset": ("conv", "beta-vae"), "gate": ("change", "open"), "sigma": (0.05, 0.1)}
    trials = plan(Experiment(shards, seed=(0, 1, 1), beta=(2.0,), **grid))
    names = ["conv-sigma=0.05", "conv", "conv-gate=open", "beta-vae-beta=2.0"]
    expected = [Path(f"runs/toy-{name}-seed{seed}") for seed in (0, 1) for name in names]
    assert [trial.folder for trial in trials] == expected
    said = capsys.readouterr().err
    assert "--sigma has no use in toy-conv-gate=open-seed0 and 3 more" in said
    assert "Of 16 combinations, 8 differ" in said


@pytest.mark.parametrize(
    "line, sentence",
    [
        ("--sigma 0.1 -1", "--sigma is -1.0"),
        ("--gate change shut", "--gate takes"),
        ("--preset conv cnov", "--preset cnov is unknown"),
        ("--preset conv --gate open --sigma 0.1 0.2", "has no use for --sigma"),
        ("--preset conv --first-gamma 1 9 --last-gamma 5", "--last-gamma 5.0, gamma would fall"),
        ("--factors level", "--factors names level; choose among paddle_x"),
        ("--frames 3", "--frames is 3"),
        ("--score-on nowhere", "nowhere does not exist"),
        ("--score-on small", "small has frames of (8, 8)"),
        ("--score-on unlabelled", "unlabelled has no factor that varies"),
        ("--plot scores.txt", "--plot is scores.txt"),
        ("--preset conv --device abacus", "--device abacus is not available"),
        ("--workers 0", "--workers must be at least 1"),
        (f"--seed {' '.join(map(str, range(5001)))} --steps 1 2", "10,002 combinations"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_refused_before_anything_trains(refusal, shards, line, sentence):
    for name, size in {"small": (8, 8), "unlabelled": (48, 64)}.items():
        Path(name).mkdir()
        frames = np.zeros((3, *size), np.uint8)
        write(Path(name, "0.h5"), [Episode(0, frames)], {"source": "video"})
    assert sentence in refusal("analysis.experiment", shards, *line.split())
    assert not Path("runs").exists()


def test_a_sweep_resumes_and_scores_as_the_comparison_does(command, refusal, shards):
    threads = torch.get_num_threads()
    first = sweep(shards, **QUICK, sigma=np.array([0.05]))
    assert torch.get_num_threads() == threads
    weights = Path(first.run.iloc[0], "weights.safetensors")
    written = weights.stat().st_mtime_ns

    line = [shards, *LINE, "--sigma", 0.05, "--gate", "change", "open", "--workers=1"]
    printed = command("analysis.experiment", *line, "--json", "--plot=scores.png")
    groups = json.loads(printed.out)
    assert groups.keys() == {"conv gate=change sigma=0.05", "conv gate=open"}
    assert "1 of 2 runs are trained already" in printed.err and Path("scores.png").exists()
    assert weights.stat().st_mtime_ns == written
    (result,) = groups["conv gate=change sigma=0.05"]
    assert result["r"]["paddle_x"] == first["r/paddle_x"].iloc[0]
    compared = command("analysis.compare", result["run"], *LINE[-2:], "--json")
    assert json.loads(compared.out)["conv"] == [result]

    (shards / "005.h5").unlink()
    assert "are not those that" in refusal("analysis.experiment", *line, "--seed", 1, 0)
    assert len(list(Path("runs").iterdir())) == 2


def test_a_run_that_diverges_leaves_the_others_their_table(refusal, capsys, shards):
    line = [shards, *LINE, "--learning-rate", 1e30, 1e-3, "--workers=1"]
    message = refusal("analysis.experiment", *line)
    assert "learning_rate=1e+30" in message and "the loss is not finite" in message
    assert "Mean ± deviation over seeds" in capsys.readouterr().out
    table = sweep(shards, **QUICK, learning_rate=[1e30, 1e-3])
    assert table.error.notna().tolist() == table.mcc.isna().tolist() == [False, True]


def test_local_workers_and_a_cluster_give_the_same_scores_on_other_shards(toy, shards):
    from distributed import LocalCluster

    options = QUICK | {"seed": range(2), "score_on": toy.games(3, 41)[0]}
    local = sweep(shards, **options, workers=2, out="local")
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        remote = sweep(shards, **options, scheduler=cluster.scheduler_address, out="remote")
    assert local.seed.tolist() == [0, 1] and local.mcc.tolist() == remote.mcc.tolist()
    assert sweep(shards, **QUICK, out="local").mcc.iloc[0] not in local.mcc.tolist()


@pytest.mark.parametrize(
    "free, limit, runs", [(100, "max", 8), (12, "max", 3), (100, "8000000000", 2), (1, "max", 1)]
)
def test_no_more_runs_start_than_the_memory_holds(monkeypatch, tmp_path, free, limit, runs):
    (tmp_path / "limit").write_text(f"{limit}\n")
    monkeypatch.setattr(running, "MEMORY_LIMITS", [tmp_path / "absent", tmp_path / "limit"])
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=free * 10**9))
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    assert running.runs_that_fit() == runs
