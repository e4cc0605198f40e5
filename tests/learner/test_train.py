"""The command: what it refuses, and that no interruption changes the result."""

import errno
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import learner
from collect import shards
from collect.files import exclusive
from learner import objective
from learner.networks.scene.thresholds import Thresholds
from learner.runs import checkpoints, logs

# The real command, but saving at every step, and with each rank's weights kept for the test.
EAGER = """
import os, sys, torch
from collect import cli
from learner import loop, train
loop.SAVE_EVERY, real = 0, loop.Trainer.train
def keep(self):
    torch.save(real(self).state_dict(), f"rank{os.environ.get('RANK')}.pt")
    return self.model
loop.Trainer.train = keep
cli.run(train.Options, train.main)
"""
TOY = ["--steps", "200", "--heads", "3"]  # as in `toy_run`


def same_weights(one, other):
    weights = [learner.load(run).module.state_dict() for run in (one, other)]
    return all(torch.equal(weights[0][name], weights[1][name]) for name in weights[0])


def stop_after(step, how, line, out):
    process = subprocess.Popen(line, cwd=out.parent, stderr=subprocess.PIPE, text=True)
    while not any(int(path.stem[-9:]) >= step for path in checkpoints.paths(out)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    process.send_signal(how)
    return process.communicate()[1]


def test_kills_and_a_broken_checkpoint_end_in_the_weights_of_an_unbroken_run(
    command, toy, toy_run, tmp_path
):
    out = tmp_path / "run"
    line = [sys.executable, "-c", EAGER, toy, *TOY, "--out", out]
    stop_after(20, signal.SIGKILL, line, out)
    said = stop_after(90, signal.SIGINT, line, out)
    assert "Interrupted" in said and "Traceback" not in said and "to start from" not in said
    newest = checkpoints.paths(out)[0]
    newest.write_bytes(newest.read_bytes()[:-9])
    assert f"{newest} is damaged" in command("learner.train", toy, *TOY, "--out", out).err
    assert same_weights(out, toy_run) and not checkpoints.paths(out)


def test_one_seed_gives_one_model_however_long_things_take(command, monkeypatch, toy, tmp_path):
    """As on a busy machine, convolutions lag: first those in float32, then those in bfloat16."""
    convolve = torch.nn.functional.conv2d
    for slow in [torch.float32, torch.bfloat16]:

        def lagging(pictures, *rest, slow=slow, **named):
            time.sleep(0.05 * (pictures.dtype == slow))
            return convolve(pictures, *rest, **named)

        monkeypatch.setattr(torch.nn.functional, "conv2d", lagging)
        command("learner.train", toy, "--preset=conv", "--steps=2", "--out", tmp_path / str(slow))
    assert same_weights(*tmp_path.glob("torch.*"))


def test_two_processes_agree_and_resume(toy, tmp_path):
    (tmp_path / "eager.py").write_text(EAGER)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    line = [
        *torchrun,
        "--local-addr=127.0.0.1",
        "eager.py",
        toy,
        "--preset=gated",
        "--steps=400",
        "--batch=8",
        "--out",
    ]
    stop_after(25, signal.SIGTERM, [*line, "broken"], tmp_path / "broken")
    assert not (tmp_path / "broken/weights.safetensors").exists()
    for out in ["broken", "whole"]:
        done = subprocess.run([*line, out], cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout == f"{out}\n", done.stderr
    ranks = [torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1)]
    torch.testing.assert_close(*ranks, rtol=0, atol=0)
    assert len(list((tmp_path / "whole/logs").iterdir())) == 1
    assert same_weights(tmp_path / "broken", tmp_path / "whole")


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(
    refusal, monkeypatch, toy, tmp_path
):
    factors, gated = iter([1, 1, 1, np.nan]), objective.gated

    def failing(*arguments):
        return {"loss": gated(*arguments)["prediction"] * next(factors)}

    monkeypatch.setattr(objective, "gated", failing)
    monkeypatch.setattr("learner.loop.SAVE_EVERY", 0)
    message = refusal("learner.train", toy, "--preset", "conv", "--batch", 2, "--out", tmp_path)
    assert "not finite at step 3" in message
    assert checkpoints.paths(tmp_path)[0].name == "checkpoint-000000002.safetensors"


def test_a_full_disk_is_named_and_the_run_then_finishes(command, toy, tmp_path):
    resource = pytest.importorskip("resource")
    arguments = [toy, "--preset=conv", "--steps=2", "--batch=2", f"--out={tmp_path}"]
    done = subprocess.run(
        [sys.executable, "-m", "learner.train", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "cannot write" in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.glob("*.safetensors*"))
    command("learner.train", *arguments)
    assert learner.load(tmp_path).units == 16


def test_a_log_that_cannot_be_written_is_named(refusal, monkeypatch, toy, tmp_path):
    def full(self, record):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("learner.runs.logs.RecordWriter.write", full)
    message = refusal("learner.train", toy, "--preset=conv", "--batch=2", "--out", tmp_path)
    assert f"cannot write {tmp_path / 'logs'}" in message and "No space left" in message


def test_a_log_that_was_cut_short_is_continued(tmp_path):
    first, second = logs.Log(tmp_path), logs.Log(tmp_path)
    for step in range(4):
        first.add(step, {"loss": 1.0})
    first.path.write_bytes(first.path.read_bytes()[:-5])
    for step in range(2, 5):
        second.add(step, {"loss": 2.0})
    np.testing.assert_equal(logs.curves(tmp_path), {"loss": ([0, 1, 2, 3, 4], [1, 1, 2, 2, 2])})


def test_a_busy_scene_takes_smaller_batches(command, monkeypatch, toy, tmp_path):
    sizes, gated = [], objective.gated

    def counting(code, *others):
        sizes.append(len(code) // 2)
        return gated(code, *others)

    monkeypatch.setattr(objective, "gated", counting)
    limits = Thresholds(detector_steps=5, affordable=200)
    monkeypatch.setattr("learner.networks.tracker.SCENE", limits)
    said = command("learner.train", toy, "--steps=2", "--out", tmp_path).err
    assert sizes == [16, 16] and "a step takes 16 pairs" in said


def test_a_finished_run_is_never_overwritten(command, refusal, toy, toy_run, tmp_path, episode):
    out, folder = shutil.copytree(toy_run, tmp_path / "run"), shutil.copytree(toy, tmp_path / "s")
    before = (out / "weights.safetensors").read_bytes()
    assert "is finished" in command("learner.train", folder, *TOY, "--out", out).err
    assert "seed 0, not 1" in refusal("learner.train", folder, *TOY, "--seed", 1, "--out", out)
    shards.write(folder / "more.h5", [episode(50)], {"source": "video"})
    assert "are not those" in refusal("learner.train", folder, *TOY, "--out", out)
    assert (out / "weights.safetensors").read_bytes() == before


def test_folders_that_are_busy_or_someone_elses_are_refused(refusal, toy, tmp_path):
    with exclusive(tmp_path):
        assert "another command" in refusal("learner.train", toy, "--out", tmp_path)
    (tmp_path / "thesis.tex").touch()
    assert "holds other files" in refusal("learner.train", toy, "--out", tmp_path)


def test_damaged_frames_never_train(refusal, toy, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "shards")
    data = bytearray((folder / "3.h5").read_bytes())
    data[len(data) // 2] ^= 0xFF
    (folder / "3.h5").write_bytes(data)
    assert "3.h5 is damaged" in refusal("learner.train", folder, "--out", tmp_path / "run")


def test_frames_in_which_nothing_happens_are_refused(command, refusal, tmp_path):
    still = [shards.Episode(id, np.zeros((9 + id, 20, 30), np.uint8) + id) for id in range(4)]
    shards.write(tmp_path / "0.h5", still, {"source": "video"})
    assert "no moving thing" in refusal("learner.train", tmp_path, "--out", tmp_path / "run")
    command("learner.train", tmp_path, "--preset=conv", "--steps=1", "--out", tmp_path / "run")
    assert learner.load(tmp_path / "run").size == (20, 30)


@pytest.mark.parametrize(
    "option",
    [
        "--sample=0",
        "--steps=0",
        "--heads=-1",
        "--seed=-1",
        "--preset=best",
        "--device=gpu",
        "--learning-rate=nan",
    ],
)
def test_a_bad_option_is_named(refusal, toy, tmp_path, option):
    assert option.split("=")[0] in refusal("learner.train", toy, option, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
