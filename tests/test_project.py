"""What holds across the packages: the three commands, the imports, and the manual."""

import ast
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from learner.settings import PRESETS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHARED = ("collect.shards", "collect.cli", "collect.console", "collect.errors", "collect.files")
SHARED += ("collect.video", "collect.workers")  # for analysis.apply and analysis.experiment
EMULATOR = ["ale_py", "gymnasium", "stable_baselines3"]


def python(*arguments):
    line = [sys.executable, *map(str, arguments)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_three_commands_find_the_paddle_and_the_lives(gated_run):
    """The fixtures ran the first two. The last runs as if the emulator were not installed."""
    probe = f"import runpy, sys; sys.modules |= dict.fromkeys({EMULATOR}); "
    probe += "runpy.run_module('analysis.probe', run_name='__main__')"
    found = json.loads(python("-c", probe, gated_run, "--json", "--frames=1500"))["factors"]
    for factor in ["paddle_x", "lives"]:
        assert found[factor]["unit"]["r"] > 0.98 and found[factor]["swap"]["passed"] > 0.95
        assert found[factor]["controls"]["untrained_swap"] < 0.5


def test_the_wheel_holds_all_that_the_commands_need(breakout_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--target=site", ROOT]
    python("-m", "pip", *install)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert python("-c", "import analysis; print(analysis.__file__)").startswith(str(tmp_path))
    assert "1 games" in python("-m", "collect.breakout", "--episodes=1", "--epsilon=0.5")
    python("-m", "analysis.report", breakout_run, "--frames=100", "--out=report.html")
    assert "paddle_x" in Path("report.html").read_text(encoding="utf-8")


def imports(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_go_one_way():
    assert not [name for name in imports("collect") if name.startswith(("learner", "analysis"))]
    assert not [name for name in imports("learner") if name.startswith("analysis")]
    for name in [*imports("learner"), *imports("analysis")]:
        assert name.startswith(SHARED) or name.split(".")[0] not in ["collect", *EMULATOR]


def test_the_format_and_the_command_lines_load_nothing_heavy():
    modules = "collect.shards, collect.breakout, learner.train, analysis.probe, analysis.report"
    loaded = python("-c", f"import sys, {modules}; print(*sys.modules)").split()
    assert not {"torch", "scipy", *EMULATOR}.intersection(loaded)


@pytest.mark.parametrize(
    "line, sentence",
    [
        ("learner.train shards --stpes 1", "--stpes is not an option here; did you mean --steps?"),
        ("collect.breakout --frameskip=2", "did you mean --frame-skip?"),
        ("analysis.probe run shards more", "more is not an option here; see --help."),
        ("learner.train --stpes 1", "SHARDS is missing"),
        ("collect.atari", "GAME is missing"),
        ("collect.breakout --episodes", "--episodes takes INT"),
        ("collect.breakout --workers 1.5", "--workers takes INT"),
        ("learner.train shards --gate shut", "--gate takes {change,paper,open}"),
    ],
)
def test_a_mistyped_command_line_is_one_sentence(refusal, line, sentence):
    assert sentence in refusal(*line.split())


def test_collecting_without_the_emulator_names_the_install_command(tmp_path):
    script = "import runpy, sys; sys.modules['ale_py'] = None; "
    script += "runpy.run_module('collect.breakout', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stderr.startswith(b"error: ale_py is not installed; run `pip install .`")


def test_every_pool_of_threads_keeps_to_a_containers_quota(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib takes it as it takes a quota
    script = f"""
import analysis.study, learner, threadpoolctl, torch
learner.load({str(ROOT / "data/run")!r})
print(torch.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
"""
    assert set(python("-c", script).split()) == {"1"}


def test_a_processor_held_to_avx2_trains_in_float32(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    script = "from learner.devices import *; print(has_bfloat16(torch.device('cpu')))"
    assert python("-c", script) == "False\n"


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_the_manuals_examples_run(page, breakout_shards, breakout_run, tmp_path, monkeypatch):
    shutil.copytree(breakout_shards, tmp_path / "shards")
    shutil.copytree(breakout_run, tmp_path / "runs/my-run")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(examples(page)), str(page), "exec"), {})


def readme_commands(first):
    """The arguments of `python -m` in the README's block that has this command."""
    (block,) = re.findall(f"```sh\n([^`]*{first}[^`]*)```", PAGES[0].read_text(encoding="utf-8"))
    return [line.split() for line in re.findall(r"^python -m ([^#\n]*)", block, re.MULTILINE)]


def test_the_readmes_path_to_the_papers_result(
    command, breakout_shards, gated_run, tmp_path, monkeypatch
):
    """The first two commands find their work done by the fixtures, on fewer games."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(breakout_shards, "shards")
    shutil.copytree(gated_run, run := Path("runs/shards-gated-seed0"))
    gated = PRESETS["gated"]
    monkeypatch.setitem(PRESETS, "gated", lambda source: replace(gated(source), steps=6000))
    collect, train, probe, report = readme_commands("collect.breakout")
    command(*collect, "--episodes=12", "--epsilon=0.3")
    assert Path(command(*train).out.strip()) == run
    assert "paddle_x" in command(*probe, "--frames=100").out
    command(*report, "--frames=100")
    assert "paddle_x" in (run / "report.html").read_text(encoding="utf-8")


def test_the_readmes_path_from_a_video_to_a_table(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = 48 + 30 * np.sin(np.arange(120) / 6)
    film = cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 25, (96, 64))
    for centre in x:
        noise = np.random.default_rng(int(1000 * centre)).normal(170, 4, (64, 96, 3))
        film.write(cv2.circle(noise.astype(np.uint8), (round(centre), 30), 6, (40, 40, 40), -1))
    film.release()
    for line in readme_commands("collect.video"):
        command(*line)
    assert np.abs(pd.read_csv("clip.csv")["unit/sprite 0 x"] - x).max() < 2
    assert Path("clip-overlay.mp4").stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_links_lead_somewhere(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / link if link else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
