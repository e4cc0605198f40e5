"""The swap test passes a perfect model, however it is labelled, and fails each kind of fault."""

import cv2
import numpy as np
import pytest

from analysis.findings import Verdict, examine
from analysis.inputs import labels
from analysis.study import Study
from collect.shards.origin import Origin, View

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FLOOR = cv2.resize(np.random.default_rng(0).integers(40, 130, (5, 6, 3), np.uint8), (96, 72))


def swap(study, name, unit, trials=50):
    return study.swap_test.run(study.model, {study.names.index(name): unit}, trials, study.codes)


def animals(*state):
    """Look-alikes with a body and a head, from each one's x, y and heading."""
    frame = FLOOR.copy()
    for x, y, heading in np.reshape(state, (-1, 3)):
        for along, radius in (-1, 4), (5, 2):
            centre = 16 * (np.array([x, y]) + along * np.array([np.cos(heading), np.sin(heading)]))
            cv2.circle(frame, centre.astype(int), 16 * radius, (250, 240, 200), -1, cv2.LINE_AA, 4)
    return frame


def poses(count, animals=1):
    low, high = [10, 10, -np.pi] * animals, [86, 62, np.pi] * animals
    return np.random.default_rng(0).uniform(low, high, (count, 3 * animals))


def test_a_swap_fails_when_the_rest_of_the_picture_moves(toy):
    def paint(*state):
        frame = toy.draw(*state)
        frame[:6, 40 : 40 + 4 * int(state[3])] = 0, 0, 60
        return frame

    result = swap(toy(paint=paint), "lives", 3)
    assert (result.shown, result.passed) == (1, 0)
    assert 18 <= result.rest_moved * 48 * 64 <= 110


@pytest.mark.parametrize("labelled", [True, False])
def test_a_swap_of_lives_that_erases_the_ball_fails(toy, labelled):
    """The sixth unit repeats the lives, and the decoder draws a ball only while they agree."""
    study = toy(
        lambda states: np.c_[states, states[:, 3]],
        lambda codes: np.c_[codes[:, :4], codes[:, 4] * (codes[:, 3] == codes[:, 5])],
        names=("paddle_x", "ball_x", "ball_y", "lives"),
    )
    if not labelled:
        study.factors[:, 1:3] = np.nan
    result = swap(study, "lives", 3)
    assert result.shown == 1 and result.passed < 0.25  # One frame in ten has no ball.
    assert list(result.also_moved) == ["ball_x and ball_y"] * labelled


@pytest.mark.parametrize(
    ("name", "error", "passed"),
    [
        ("paddle_x", -3, 1),
        ("paddle_x", -7, 0),
        ("ball_x", 2, 1),
        ("ball_x", 4, 0),
        ("lives", -1, 0),
    ],
)
def test_tolerances(toy, name, error, passed):
    unit = ["paddle_x", "ball_x", "ball_y", "lives"].index(name)
    study = toy(np.copy, lambda codes: codes + error * np.eye(5)[unit], frames=600)
    assert swap(study, name, unit, 100).passed == pytest.approx(passed, abs=0.15)


def test_soft_edges_and_shimmer_pass(toy):
    rng = np.random.default_rng(0)

    def paint(*state):
        frame = np.pad(toy.draw(*state), [(0, 0), (rng.integers(2), 0), (0, 0)], "edge")[:, :64]
        return cv2.GaussianBlur(frame, (0, 0), 0.6) + rng.integers(12, size=(48, 64, 1), dtype="u1")

    study = toy(paint=paint)
    for unit, name in enumerate(["paddle_x", "ball_x", "ball_y", "lives"]):
        assert swap(study, name, unit).passed > 0.9, name


def test_a_blank_picture_passes_nothing_and_a_ghost_ball_is_seen(toy):
    study = toy(paint=lambda *state: 0 * toy.draw(*state), frames=400)
    assert [study.swap_test.run(study.model, {c: c}, 50).passed for c in range(4)] == [0] * 4
    ghost = toy(paint=lambda p, x, y, lives, shown: toy.draw(p, x, y if shown else 20, lives, 1))
    assert examine(ghost).objects["ball"].not_drawn == 0


def test_a_ball_that_stays_behind_too_fails(toy):
    study = toy(lambda states: np.c_[states, states[:, 1]], frames=400)
    study.model.original.decode = lambda codes: np.array(
        [np.maximum(toy.draw(*c[:5]), toy.draw(c[0], c[5], *c[2:5])) for c in codes]
    )
    result = swap(study, "ball_x", 1)
    assert (result.unswapped, result.shown) == (1, 0)


def test_a_stray_label_does_not_mislead_the_reader(toy):
    study = toy()
    study.episodes.factors[study.index[0], 3] = 4  # the first frame that it learns from shows 5
    assert study.swap_test.judges[3].ceiling == 1


def test_a_factor_that_real_frames_do_not_show_gets_no_swap_score(toy):
    study = toy(frames=400)
    study.episodes.factors[:, 4] = np.random.default_rng(0).integers(5, size=len(study.episodes))
    assert swap(study, "level", 0) is None


def test_keypoints_units_and_derived_labels_fail_no_perfect_model(world):
    """The labels are in an original three times the size, from which a part was cut."""
    states, view = poses(400), View((30, 12, 288, 216), (1 / 3, 1 / 3))
    centre, ahead = states[:, :2], np.c_[np.cos(states[:, 2]), np.sin(states[:, 2])]
    named = {
        "from_corner": np.hypot(*centre.T),
        "x (cm)": centre[:, 0] / 7,
        "y (cm)": -centre[:, 1],
    }
    for point, along in ("nose", 6), ("tail", -4):
        named[f"{point}.X"], named[f"{point}.Y"] = view.to_original(centre + along * ahead).T
    origin = lambda rows: Origin("a.mp4", "0", view, rows, rows / 30)  # noqa: E731
    folder, model = world(states, animals, named, origin=origin)
    model.angles, model.gates, model.untrained = [2], None, None
    found = examine(Study.of(model, folder, 400, headings={"heading": ("tail", "nose")})).factors
    assert not found.pop("from_corner").has_unit
    assert {name: f.verdict for name, f in found.items()} == dict.fromkeys(found, Verdict.CONTROLS)
    assert found["heading"].unit.index == 2 and found["heading"].angle.error_95 < 0.01


def test_look_alikes_are_told_apart(world):
    states = poses(300, animals=2)
    named = dict(zip(["a_x", "a_y", "b_x", "b_y"], states[:, [0, 1, 3, 4]].T, strict=True))
    folder, model = world(states, animals, named)
    study = Study.of(model, folder)
    assert swap(study, "a_x", 0).passed > 0.95 and swap(study, "b_y", 4).passed > 0.95
    assert study.swap_test.judges[0].reader.count == 2
    assert swap(study, "a_x", 3).passed < 0.1


def test_a_swap_that_also_turns_the_thing_fails(world):
    states = poses(400)
    named = dict(zip(["x", "y", "heading"], states.T, strict=True))
    folder, model = world(states, animals, named, periods={"heading": 2 * np.pi})
    model.to_code = lambda s: s - np.outer(s[:, 0], [0, 0, 0.06])
    model.to_state = lambda z: z + np.outer(z[:, 0], [0, 0, 0.06])
    result = swap(Study.of(model, folder), "x", 0)
    assert result.shown > 0.9 and result.passed < 0.15 and list(result.also_moved) == ["heading"]


@pytest.mark.parametrize(
    ("x", "y", "point"),
    [
        ("ball_x", "ball_y", "ball"),
        ("Ball_X", "Ball_Y", "Ball"),
        ("box.x", "box.y", "box"),
        ("x", "y", "position"),
        ("x_px", "y_px", "px"),
        ("noseX", "noseY", "nose"),
        ("fly0_thorax_x_mm", "fly0_thorax_y_mm", "fly0_thorax_mm"),
    ],
)
def test_points_are_known_by_their_names(x, y, point):
    assert labels.points(["max", y, x]) == {point: [2, 1]}


def test_a_factor_that_is_guessed_from_the_swapped_digit_has_not_moved(world, toy):
    """The score is never drawn, but the lives and the paddle together give it away."""
    rng = np.random.default_rng(0)
    states = np.c_[rng.integers([0, 0, 10, 1], [57, 63, 38, 6], (1500, 4)), np.ones(1500)]
    score = 14 * states[:, 3] + states[:, 0] + 0.5
    folder, perfect = world(states, toy.draw, {"lives": states[:, 3], "score": score})
    study = Study.of(perfect, folder, 1500)
    assert study.swap_test.judges[1].reliable
    assert swap(study, "lives", 3).passed == 1
