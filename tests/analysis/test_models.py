"""Models that are not ours, and codes without a model."""

from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
import torch

import learner
from analysis import compare, tables
from analysis.findings import Verdict, examine
from analysis.inputs.episodes import Episodes
from analysis.inputs.models import Probed
from analysis.study import Study
from collect.errors import UserError
from collect.shards import open_folder
from collect.shards.origin import Origin, View


def all_codes(folder, model):
    return np.concatenate([model.encode(s.rgb(np.arange(s.length))) for s in open_folder(folder)])


@pytest.mark.parametrize("methods", [[], ["decode"], ["gates"]])
def test_each_method_adds_its_part_and_a_line_names_what_is_missing(toy, methods, capsys):
    folder, oracle = toy.games()
    model = SimpleNamespace(**{name: getattr(oracle, name) for name in ["encode", *methods]})
    findings = examine(Study.of(model, folder, 400))
    lives = findings.factors["lives"]
    assert lives.verdict == (Verdict.CONTROLS if "decode" in methods else Verdict.TRACKS)
    assert (lives.gate is not None, lives.controls.untrained) == ("gates" in methods, None)
    assert (findings.prediction_error is not None) == ("decode" in methods)
    tables.summarise(findings, details=True)
    printed = capsys.readouterr().out
    for method in "decode", "gates", "untrained":
        assert (f"has no {method}()" in printed) == (method not in methods)


def test_arrays_of_codes_line_up_with_the_frames(toy):
    folder, oracle = toy.games()
    codes = all_codes(folder, oracle)
    expected = Study.of(oracle, folder, 50, episodes=[2, 5, 6])
    assert set(expected.episodes.episode) == {2, 5, 6}
    for given in codes, torch.tensor(codes, requires_grad=True), pd.DataFrame(codes):
        study = Study.of(given, folder, 50, episodes=[2, 5, 6])
        assert (study.codes == expected.codes).all() and study.model.unit_names[1] == "unit 1"
    named = pd.DataFrame(codes, columns=["paddle", "ball x", "ball y", "lives", "shown"])
    assert examine(Study.of(named, folder, 200)).factors["ball_x"].unit.name == "ball x"


@pytest.mark.parametrize(
    "form",
    [
        lambda rgb: torch.tensor(rgb).permute(0, 3, 1, 2) / 255,
        lambda rgb: rgb.astype(float),
        lambda rgb: rgb[..., 0],
        lambda rgb: torch.tensor(rgb[:, None, ..., 0] / 255, dtype=torch.bfloat16),
        lambda rgb: [cv2.resize(picture, (24, 16)) for picture in rgb],
    ],
    ids=["channels first", "floats to 255", "grey", "grey bfloat16", "another size"],
)
def test_decoded_pictures_may_come_in_any_usual_form(form):
    rgb = np.full((2, 8, 12, 3), 200, np.uint8)
    rgb[1] = 50
    model = Probed(SimpleNamespace(decode=lambda codes: form(rgb)), (8, 12))
    assert model.decode(np.zeros((2, 1))) == pytest.approx(rgb, abs=1)


@pytest.mark.parametrize("gates", [[[2, -1]], [[False, False, True]], [[0.1, 0, 0.9]], [[0, 0, 1]]])
def test_gates_may_be_units_masks_or_weights(gates):
    model = SimpleNamespace(encode=lambda frames: frames[:, 0, 0], gates=lambda *_: gates)
    previous = np.zeros((1, 1, 1, 3), np.uint8)
    mixed, opened, _ = Probed(model, (1, 1), 3).through_gate(previous, previous + 9)
    assert (mixed.tolist(), opened.tolist()) == ([[0, 0, 9]], [[False, False, True]])


def test_a_loaded_run_is_never_scored_on_what_it_trained_on(breakout_run, breakout_shards):
    model = learner.load(breakout_run)
    study = Study.of(model, breakout_shards, 20)
    assert set(study.episodes.episode) == set(model.run.held_out)


def test_mistakes_are_named(toy):
    folder, oracle = toy.games()
    for cause, model, options in [
        ("has no encode", object(), {}),
        ("9 rows and .* has 1,200 frames", np.ones((9, 2)), {}),
        ("NaN", SimpleNamespace(encode=lambda frames: np.full((len(frames), 2), np.nan)), {}),
        ("gave 1 rows for 20", SimpleNamespace(encode=lambda frames: np.ones((1, 2))), {}),
        ("from 0 to 4", oracle, {"angles": [5]}),
        ("categorical names livs", oracle, {"categorical": ["livs"]}),
        ("none of `episodes`", oracle, {"episodes": [99]}),
    ]:
        with pytest.raises(UserError, match=cause):
            Study.of(model, folder, 20, **options)
    with pytest.raises(UserError, match="name their folder"):
        Study.of(oracle)


def test_the_comparison_takes_models_and_codes_and_groups_them_by_name(world, tmp_path):
    rng = np.random.default_rng(0)
    states = rng.integers(2, size=(120, 2))
    paint = lambda *state: np.full((4, 4, 3), (*state, 0), np.uint8)  # noqa: E731
    folder, model = world(states, paint, {"a": states[:, 0], "b": states[:, 1]})
    noise = [Study.of(rng.random((120, 2)), folder, name="noise") for _ in range(2)]
    table = compare.table(
        [*noise, Study.of(model, folder)], published=True, plot=tmp_path / "a.svg"
    )
    assert list(table.index) == ["Oracle", "noise", "noise"]
    for column in "mcc", "r/a", "published_mcc", "published_mig", "published_disentanglement":
        assert table[column].iloc[0] > 0.95 and table[column].iloc[1:].max() < 0.4
    assert "noise" in (tmp_path / "a.svg").read_text()


def test_frames_keep_their_place_in_the_original(world):
    view, states = View((10, 0, 8, 8), (0.5, 0.5)), np.arange(12.0)[:, None]
    origin = lambda rows: Origin("a.mp4", "0", view, 3 * rows, rows / 10)  # noqa: E731
    named = {"x": 10.5 + 2 * states[:, 0], "size": states[:, 0]}
    folder, _ = world(states, lambda n: np.full((4, 4, 3), n, np.uint8), named, 3, origin)
    episodes = Episodes([(shard, shard.episodes[0]) for shard in open_folder(folder)[1:]])
    assert episodes.origins().iloc[1].tolist() == ["a.mp4", 15, 0.5]
    assert episodes.in_stored_pixels(np.array([1])).tolist() == [[5, 5]]
