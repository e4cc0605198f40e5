"""The body network, on small filmed worlds whose truth is known."""

import itertools

import cv2
import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment

import learner
from analysis.export import table
from analysis.study import Study
from collect import shards
from learner.networks import tracker
from learner.networks.bodies.linking import best_states
from learner.networks.bodies.network import BodyNetwork
from learner.networks.bodies.thresholds import Thresholds
from learner.networks.scene.network import SceneNetwork
from learner.pairs import Pairs
from learner.settings import Settings

FRAMES, STRETCH = 360, 18


def paths(count, side=64, room=0.33):
    """Figures of eight that cross each other. Points are x + iy."""
    time = np.arange(FRAMES)[:, None] * (0.045 + 0.013 * np.arange(count)) + 2 * np.arange(count)
    return side * ((0.5 + 0.5j) + room * (np.sin(time) + 1j * np.sin(1.43 * time + 0.6)))


def film(centres, colours=(40,), floor=180, length=13, width=0.4, side=64, noise=3, angles=None):
    """Teardrops that walk blunt end first, on a mottled floor. Returns frames and headings."""
    random = np.random.default_rng(0)
    angles = np.angle(np.gradient(centres, axis=0)) if angles is None else angles
    mottle = cv2.resize(random.normal(0, 6, (8, 8)), (side, side))
    frames = np.tile((floor + mottle)[None, ..., None], (FRAMES, 1, 1, 3))
    grid = np.arange(side) + 1j * np.arange(side)[:, None]
    for centre, angle, colour in zip(centres.T, angles.T, itertools.cycle(colours)):
        at = (grid - centre[:, None, None]) * np.exp(-1j * angle)[:, None, None] * 2 / length
        girth = width * (1 + 0.4 * (width < 1) * at.real.clip(-1, 1))
        inside = 0.5 + (1 - np.hypot(at.real, at.imag / girth)) * length * width / 2
        frames += np.nan_to_num(inside).clip(0, 1)[..., None] * (np.array(colour) - frames)
    return frames + random.normal(0, noise, (FRAMES, side, side, 1)), angles


def stored(frames, folder):
    frames = frames.round().clip(0, 255).astype(np.uint8)
    view, episodes = shards.View((0, 0, *frames.shape[1:3]), (1, 1)), []
    for id, rows in enumerate(np.arange(FRAMES).reshape(-1, STRETCH)):
        origin = shards.Origin("clip", "digest", view, rows, rows / 30)
        episodes.append(shards.Episode(id, frames[rows], origin=origin))
    shards.write(folder / "0.h5", episodes, {"source": "video"})
    return frames


def fitted(frames, folder):
    """The network that `--preset scene` takes, and the frames' units by name."""
    frames = torch.from_numpy(stored(frames, folder))
    torch.manual_seed(0)
    network = tracker.initialise(Pairs(shards.open_folder(folder), [3, 11], 0), Settings())
    codes = network.encode(network.observe(frames)).detach().numpy()
    return network, dict(zip(network.unit_names, codes.T, strict=True))


def errors(units, centres, angles=None):
    """Each thing's distance from the one sprite that follows it best, and its heading's error."""
    count = sum(name.endswith(" x") for name in units)
    assert count == centres.shape[1]
    found = np.transpose(
        [units[f"sprite {n} x"] + 1j * units[f"sprite {n} y"] for n in range(count)]
    )
    order = linear_sum_assignment(np.nanmean(abs(centres[:, :, None] - found[:, None]), axis=0))[1]
    if angles is None:
        return abs(found[:, order] - centres)
    turn = np.transpose([units[f"sprite {n} angle"] for n in order]) - angles
    return abs(found[:, order] - centres), np.degrees(abs(np.angle(np.exp(1j * turn))))


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """A whole run on two look-alikes, with their frames, centres and headings."""
    folder, centres = tmp_path_factory.mktemp("twins"), paths(2)
    frames, angles = film(centres)
    frames = stored(frames, folder)
    return (
        learner.fit(folder, out=folder / "run", preset="scene", steps=40),
        frames,
        centres,
        angles,
    )


def by_name(model, codes):
    return dict(zip(model.unit_names, codes.T, strict=True))


def test_look_alikes_keep_their_sprites_and_heads_through_crossings(twins):
    model, frames, centres, angles = twins
    assert (abs(centres[:, 0] - centres[:, 1]) < 5).sum() > 5
    distance, degrees = errors(by_name(model, model.encode(frames)), centres, angles)
    assert np.median(distance) < 1 and distance.max() < 4 and (degrees < 20).mean() > 0.95
    assert [model.unit_names[unit] for unit in model.angles] == ["sprite 0 angle", "sprite 1 angle"]


def test_equal_discs_that_pass_through_each_other_keep_their_sprites(tmp_path):
    sway = 22 * np.sin(np.arange(FRAMES) / 9)[:, None]
    centres = 32 + 32j + sway * [1, -1]
    _, units = fitted(film(centres, length=9, width=1, angles=0 * centres.real)[0], tmp_path)
    assert errors(units, centres)[1:].max() < 3  # in the first frame one hides the other


def test_the_analysis_follows_look_alikes_between_the_held_out_stretches(twins):
    model, _, centres, _ = twins
    study, rows = Study.of(model), table(model.run.path)
    exported = rows.filter(like="unit/").to_numpy()
    assert errors(by_name(model, exported), centres[rows["frame"]]).max() < 4
    assert np.array_equal(study.codes, exported[study.index])


def test_the_decoder_draws_a_turn_and_the_gate_carries_it(twins):
    model, frames, centres, angles = twins
    codes, apart = model.encode(frames), abs(centres[:, 0] - centres[:, 1]) > 16
    turned = codes.copy()
    turned[:, model.angles] += 2
    wanted = film(centres, angles=angles + 2)[0][apart]
    drawn, plain = (
        np.square(model.decode(each)[apart] - wanted).mean() for each in (turned, codes)
    )
    assert drawn < 0.25 * plain

    # Shuffled pairs: the look-alikes' order in `previous` says nothing of that in `current`.
    rows = np.random.default_rng(0).permutation(FRAMES - 1)[:100]
    previous, current = frames[rows], frames[rows + 1].astype(float)
    error = np.square(model.predict(previous, frames[rows + 1]) - current).sum()
    assert error < 0.6 * np.square(previous - current).sum()
    before, after = codes[:-1], codes[1:]
    mixed, _ = model.mix(before, np.roll(after, model.units // 2, axis=1))
    assert np.array_equal(mixed[apart[1:]], model.mix(before, after)[0][apart[1:]])


@pytest.mark.parametrize("seed", range(2))
def test_a_long_sequence_gives_the_same_codes_however_it_is_cut(twins, seed):
    model, frames = twins[0], np.concatenate([twins[1], twins[1][::-1]])
    cuts = np.sort(np.random.default_rng(seed).integers(len(frames), size=9))
    codes = np.concatenate(list(model.follow(np.split(frames, cuts))))
    np.testing.assert_allclose(codes, model.encode(frames), atol=1e-3)
    assert abs(np.diff(codes[:, :2], axis=0)).max() < 5


def test_odd_frames_and_codes_still_give_an_answer(twins):
    model, random = twins[0], np.random.default_rng(0)
    odd = np.stack(
        [np.zeros((64, 64)), np.full((64, 64), 255), random.integers(256, size=(64, 64))]
    )
    codes = model.encode(odd.astype(np.uint8))
    assert np.isfinite(codes).all() and not by_name(model, codes)["sprite 0 size"][:2].any()
    assert model.decode(1e6 * random.normal(size=(4, model.units))).shape == (4, 64, 64, 3)
    assert model.encode(twins[1][:0]).shape == (0, model.units)
    control = by_name(model, model.untrained().encode(twins[1][:40]))
    assert np.median(errors(control, twins[2][:40])) > 5


def test_a_run_reads_with_the_thresholds_that_it_stored(twins, monkeypatch):
    model, frames = twins[0], twins[1][:20]
    defaults = Thresholds.__init__.__defaults__
    monkeypatch.setattr(Thresholds.__init__, "__defaults__", (0,) * len(defaults))
    assert np.array_equal(learner.load(model.run.path).encode(frames), model.encode(frames))


@pytest.mark.parametrize("colours", [(20, 235), ((200, 40, 40), (40, 40, 200))])
def test_things_that_differ_are_known_in_frames_of_any_order(tmp_path, colours):
    centres = paths(2)
    frames, angles = film(centres, colours, floor=128)
    network, _ = fitted(frames, tmp_path)
    order = np.random.default_rng(0).permutation(np.flatnonzero(abs(np.diff(centres)) > 13))
    codes = network.encode(torch.from_numpy(frames[order].clip(0, 255).astype(np.uint8)))
    distance, degrees = errors(by_name(network, codes.numpy()), centres[order], angles[order])
    assert (distance < 2).mean() > 0.98 and (degrees < 20).mean() > 0.95


def test_a_thing_that_rests_for_most_of_the_clip_is_found_while_another_moves(tmp_path):
    centres = paths(2)
    angles = np.angle(np.gradient(centres, axis=0))
    centres[:290, 0], angles[:290, 0] = centres[290, 0], angles[290, 0]
    _, units = fitted(film(centres, (230,), floor=40, angles=angles)[0], tmp_path)
    assert (errors(units, centres) < 2).mean() > 0.97


def test_a_large_drawn_thing_is_one_sprite(tmp_path):
    centres = paths(1, side=128, room=0.2)
    network, units = fitted(film(centres, length=70, width=1, side=128, noise=0)[0], tmp_path)
    assert len(network.unit_names) == 3 and errors(units, centres).max() < 1.5


def test_noise_and_flicker_make_no_units(tmp_path):
    centres, random = paths(1), np.random.default_rng(1)
    frames = film(centres, length=9, width=1, floor=150, noise=14)[0]
    frames[:, :6, :14] += random.normal(0, 40, (FRAMES, 1, 1, 1))
    _, units = fitted(frames * random.normal(1, 0.12, (FRAMES, 1, 1, 1)), tmp_path)
    assert [*units] == ["sprite 0 x", "sprite 0 y", "sprite 0 size"]
    assert errors(units, centres).max() < 1
    assert tracker.camera_is_still(Pairs(shards.open_folder(tmp_path), [], 0))


def test_a_lamp_and_a_drifting_light_get_units_that_are_not_sprites(tmp_path):
    centres, time = paths(1), np.arange(FRAMES)
    frames, lamp, light = film(centres, length=7, width=1)[0], time // 25 % 2, np.sin(time / 40)
    frames[lamp == 1, :6, :6] = 40
    _, units = fitted(frames * (1 + 0.2 * light)[:, None, None, None], tmp_path)
    assert errors(units, centres).max() < 1
    for name, values in {"part 0": lamp, "light": light}.items():
        assert abs(np.corrcoef(units[name], values)[0, 1]) > 0.98


def test_a_thing_that_leaves_is_absent(tmp_path):
    centres = paths(2)
    gone = np.arange(FRAMES) // 60 % 3 == 1
    centres[gone, 1] = np.nan
    _, units = fitted(film(centres, (20, 235), floor=128, length=8, width=1)[0], tmp_path)
    present = sum(units[f"sprite {n} size"] > 0 for n in range(2))
    assert (present == 2 - gone).mean() > 0.97


@pytest.mark.parametrize(
    ("count", "width", "kind"), [(1, 1, SceneNetwork), (1, 0.4, BodyNetwork), (2, 1, BodyNetwork)]
)
def test_drawn_frames_get_the_scene_network_unless_things_turn_or_look_alike(
    monkeypatch, tmp_path, count, width, kind
):
    monkeypatch.setattr(tracker, "SCENE", type(tracker.SCENE)(detector_steps=1))
    frames = film(paths(count), length=10, width=width, noise=0)[0]
    assert type(fitted(frames, tmp_path)[0]) is kind


def test_noise_alone_is_refused(refusal, tmp_path):
    stored(film(paths(0))[0], tmp_path)
    assert "no moving thing" in refusal(
        "learner.train", tmp_path, "--preset=scene", "--out", tmp_path / "run"
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_best_states_are_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    evidence, price = random.normal(size=8), random.exponential(size=8)
    every = np.array(list(itertools.product([True, False], repeat=8)))
    worth = every @ evidence - np.diff(every) @ price[1:]
    assert np.array_equal(best_states(evidence, price), every[worth.argmax()])
