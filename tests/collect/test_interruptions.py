"""Nothing is lost: real processes that are killed, interrupted, or run out of disk."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

from collect import workers
from collect.atari import command as atari
from collect.files import atomic, exclusive

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

GAMES = 20
ARGUMENTS = ["--agent=random", f"--episodes={GAMES}"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.h5")}


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def workers_of(process):
    found = []
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            if "--multiprocessing-fork" in child.cmdline() and child.cpu_times().user > 0.1:
                found.append(child)
    return found


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    atari.record("breakout", atari.Options(episodes=GAMES, agent="random", workers=1, out=out))
    return contents(out)


@pytest.fixture
def start():
    """Start Python in a process group of its own, as a shell does."""
    started = []

    def popen(*arguments):
        started.append(
            psutil.Popen(
                [sys.executable, *map(str, arguments)],
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield popen
    for process in started:
        if process.poll() is None:
            process.kill()
            process.wait()


@posix
def test_every_kind_of_death_leaves_whole_shards_and_no_worker(start, unbroken, tmp_path):
    kill = ("", lambda process: process.kill())
    ctrl_c = ("Interrupted.", lambda process: os.killpg(process.pid, signal.SIGINT))
    worker_dies = ("a worker died", lambda process: workers_of(process)[0].kill())
    # Each strikes once while the workers start, and once after more shards have landed.
    for new_shards, (message, strike) in [
        (n, d) for n in (0, 2) for d in (kill, ctrl_c, worker_dies)
    ]:
        goal = len(contents(tmp_path)) + new_shards
        process = start("-m", "collect.breakout", *ARGUMENTS, "--workers=2", "--out", tmp_path)
        until(lambda p=process, n=goal: len(workers_of(p)) == 2 and len(contents(tmp_path)) >= n)
        children = process.children()
        strike(process)
        errors = process.communicate(timeout=120)[1]
        assert process.returncode != 0 and message in errors
        assert "Traceback" not in errors
        until(lambda children=children: not any(map(alive, children)))
        assert contents(tmp_path).items() <= unbroken.items()

    process = start("-m", "collect.breakout", *ARGUMENTS, "--workers=2", "--out", tmp_path)
    assert process.wait(120) == 0
    assert contents(tmp_path) == unbroken and not list(tmp_path.glob(".*.partial"))


def test_a_second_command_is_turned_away(start, tmp_path):
    with exclusive(tmp_path):
        second = start("-m", "collect.breakout", *ARGUMENTS, "--out", tmp_path)
        assert "another command is writing" in second.communicate(timeout=120)[1]
    assert second.returncode == 1 and not contents(tmp_path)


@posix
def test_a_full_disk_is_named_and_leaves_no_half_shard(start, unbroken, tmp_path):
    room = len(unbroken["shard-000000.h5"])  # a later and longer game meets the limit
    script = f"""
import resource, runpy
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
runpy.run_module("collect.breakout", run_name="__main__")
"""
    process = start("-Bc", script, *ARGUMENTS, "--workers=1", "--out", tmp_path)
    errors = process.communicate(timeout=120)[1]
    assert "error: cannot write" in errors and "File too large" in errors
    assert contents(tmp_path) and contents(tmp_path).items() < unbroken.items()
    assert not list(tmp_path.glob(".*.partial"))


@posix
def test_a_read_only_folder_is_named(start, tmp_path):
    tmp_path.chmod(0o555)
    script = f"""
import os, pathlib
from collect import folder
if os.geteuid() == 0:  # root may write anywhere
    os.seteuid(65534)
folder.fill(pathlib.Path({str(tmp_path)!r}), {{}}, 1, print)
"""
    errors = start("-c", script).communicate(timeout=120)[1]
    tmp_path.chmod(0o755)
    assert f"UserError: cannot write {tmp_path} (Permission denied)" in errors


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as partial:
        partial.write_text("ne")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_dask_cluster_gives_the_same_shards_though_a_worker_dies(
    start, unbroken, datasets, tmp_path
):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        address, out = cluster.scheduler_address, tmp_path / "shards"
        options = [
            "--host=127.0.0.1",
            "--no-nanny",
            "--no-dashboard",
            "--local-directory",
            tmp_path,
        ]
        options += ["--dashboard-address=127.0.0.1:0", "--nthreads=2"]
        victim, _ = (start("-m", "dask", "worker", address, *options) for _ in range(2))
        client.wait_for_workers(2, timeout=120)
        process = start("-m", "collect.breakout", *ARGUMENTS, "--scheduler", address, "--out", out)
        until(lambda: contents(out))
        victim.kill()
        assert len(contents(out)) < GAMES
        assert process.wait(120) == 0
    # Threads that write side by side can lay the same datasets out in another order.
    made = contents(out)
    assert made.keys() == unbroken.keys()
    for name in made:
        np.testing.assert_equal(*(datasets(io.BytesIO(files[name])) for files in (made, unbroken)))


def test_an_absent_scheduler_is_named(refusal, monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        message = refusal("collect.breakout", *ARGUMENTS, "--scheduler", address, "--out", tmp_path)
    assert f"no Dask scheduler answers at --scheduler {address}" in message
