from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.linear_model import RidgeClassifier

from analysis.atariari import classifiers, features, linear_probes, published
from analysis.atariari.linear_probes import Task
from analysis.atariari.lives import LIVES, number_lives
from analysis.inputs.episodes import Episodes
from collect.atari.playing import Player
from collect.errors import UserError
from collect.shards import Episode, atariari, open_folder, write


def stored(folder, game, frames, ram):
    games = [Episode(n, frames[n], extras={"ram": ram[n]}) for n in range(len(ram))]
    write(folder / "games.h5", games, {"source": "atari", "game": game})
    (shard,) = open_folder(folder)
    return Episodes([(shard, n) for n in range(len(ram))])


def noise(games, length):
    return np.random.default_rng(0).integers(256, size=(games, length, 2, 4), dtype=np.uint8)


def test_the_protocol_on_codes_with_known_answers(tmp_path):
    """Frames spell out the RAM, and the code holds the paddle, the ball's x and nothing else."""
    frames = noise(10, 200)
    frames[:, :, 0] = np.random.default_rng(0).integers([2, 40, 4, 4], size=(10, 200, 4))
    frames[9, :25] = frames[0, :25]
    ram = np.zeros((10, 200, 128), np.uint8)
    ram[..., [72, 99, 101, 84]] = frames[:, :, 0]
    model = SimpleNamespace(encode=lambda frames: frames[:, 0, :2, 0].astype("f4"), units=2)
    model.unit_names = ["unit 0", "unit 1"]

    episodes = stored(tmp_path, "breakout", frames, ram)
    task = Task.of(episodes)
    assert (task.duplicates, len(task.dropped)) == (25, 31)
    assert [len(task.train), len(task.validation), len(task.test)] == [1400, 200, 375]
    found = linear_probes.evaluate(model, episodes, task, ["units", "waves"])
    scores = found["waves"]
    assert min(scores["player_x"], scores["ball_x"]) > 0.8 > 0.5 > found["units"]["ball_x"]
    assert max(scores["ball_y"], scores["score"]) < 0.4
    ball = (scores["ball_x"] + scores["ball_y"]) / 2
    assert scores["all"] == pytest.approx((scores["player_x"] + ball + scores["score"]) / 3)


@pytest.mark.parametrize("game", atariari.GAMES)
def test_every_game_has_named_labels_and_published_scores(tmp_path, game):
    ram = np.zeros((3, 70, 128), np.uint8)
    name, byte = next(iter(atariari.categories(game)["agent"].items()))
    ram[:, ::2, byte] = 1
    assert name in Task.of(stored(tmp_path, game, noise(3, 70), ram)).names
    assert list(published.nearest(game, True)[1]) == ["ST-DIM", "Supervised"]


def test_the_published_scores_have_the_published_means():
    assert np.mean([*published.RANDOM_PLAY.values()], 0) == pytest.approx([0.68, 0.82], abs=0.005)


def test_episodes_are_lives_and_short_ones_are_left_out(tmp_path):
    ram = np.zeros((1, 64 + 65 + 70 + 80, 128), np.uint8)
    ram[0, :, 57], ram[0, ::2, 72] = np.repeat([5, 4, 3, 2], [64, 65, 70, 80]), 1
    task = Task.of(stored(tmp_path, "breakout", noise(*ram.shape[:2]), ram))
    assert [len(task.train), len(task.validation), len(task.test)] == [65, 70, 80]
    ram[0, -80:, 57] = 3
    with pytest.raises(UserError, match="2 of the 3 lives"):
        Task.of(stored(tmp_path, "breakout", noise(*ram.shape[:2]), ram))


def test_a_labels_entropy_is_taken_over_all_the_lives(tmp_path):
    ram = np.zeros((3, 70, 128), np.uint8)
    ram[:, ::2, 72] = 1
    ram[:2, :, 99] = [[1], [2]]  # varies over the lives, and not in the tested one
    ram[2, ::2, 101] = 1  # varies in the tested life, and too little over them all
    names = Task.of(stored(tmp_path, "breakout", noise(3, 70), ram)).names
    assert set(names) == {"player_x", "ball_x"}


@pytest.mark.parametrize("game", ["berzerk", "qbert", "riverraid", "pitfall"])
def test_lives_end_where_the_emulator_says(game):
    player = Player(game, None)
    seen = [(list(player.emulator.ram), player.emulator.ale.lives()) for _ in player.play(0)][:-1]
    ram, lives = map(np.array, zip(*seen, strict=True))
    assert game in LIVES and lives[-1] < lives[0]
    assert np.array_equal(number_lives(game, ram, 0 * lives), lives[0] - lives)


def test_each_life_is_drawn_equally_often_whatever_its_length():
    life = np.repeat([0, 1, 2], [500, 4500, 100])
    drawn = classifiers.draw(life, np.arange(5000), np.random.default_rng(0))
    assert np.bincount(life[drawn]) == pytest.approx([2500, 2500], abs=150)


def test_the_stacked_classifiers_take_the_steps_of_torchs_own():
    generator = torch.Generator().manual_seed(0)
    inputs, rows = torch.randn(200, 5, generator=generator), np.arange(200)
    ours, expected = [], []
    for size, rate in [(3, 3e-4), (7, 1e-5), (2, 3e-4)]:
        targets, state = torch.randint(size, (200,), generator=generator), torch.zeros(3, size, 5)
        state[0] = torch.randn(size, 5, generator=generator)
        weights = state[0].clone().requires_grad_()
        ours.append(classifiers.Classifier(np.arange(size), targets, state, rate))
        optimiser = torch.optim.Adam([weights], rate, eps=1e-5)
        for batch in 2 * torch.arange(192).split(64):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(inputs[batch] @ weights.T, targets[batch]).backward()
            optimiser.step()
        expected.append(weights.detach())
    for epoch in range(2):
        classifiers._train(ours, inputs, rows, epoch)
    torch.testing.assert_close([each.state[0] for each in ours], expected, rtol=0, atol=2e-6)


def test_the_rate_falls_as_torchs_scheduler_lowers_it():
    ours = classifiers.Classifier(np.arange(2), torch.zeros(0), torch.zeros(0))
    optimiser = torch.optim.Adam([torch.zeros(1)], 3e-4)
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, "max", 0.2, 5, min_lr=1e-5)
    for accuracy in [0.5] * 6 + [0.6] * 8 + [0.7] * 15:
        ours.judge(accuracy)
        theirs.step(accuracy)
        assert ours.rate == pytest.approx(optimiser.param_groups[0]["lr"])
    assert ours.rate == 1e-5


@pytest.mark.parametrize("switches", [0, 100, 400])
def test_the_expansion_keeps_to_256_features_and_a_position_keeps_its_waves(switches):
    random = np.random.default_rng(0)
    position, digit = random.uniform(0, 160, 2000), random.integers(10, size=2000)
    codes = np.column_stack([position, digit, 0 * digit, random.random((2000, switches)) < 0.1])
    train, names = np.arange(1500), [f"unit {n}" for n in range(3 + switches)]
    expanded = features.waves(codes, train, names)
    assert expanded.shape == (2000, min(256, 64 + 10 + switches))
    codes[-1, 0] += 1
    moved = features.waves(codes, train, names) - expanded
    assert not moved[:-1].any(), "a test frame changed the features of other frames"
    assert np.linalg.norm(moved[-1]) > 0.5


def test_the_expansion_tells_a_sprites_edge_whatever_its_pose():
    left, reach = np.random.default_rng(0).integers([[40], [9]], size=(2, 3000))
    sprite = {"x": left + reach / 2, "y": 0, "size": 1, "left": reach / 2, "right": reach / 2}
    codes = np.column_stack(np.broadcast_arrays(*sprite.values()))
    expanded = features.waves(codes, np.arange(2500), [f"sprite 0 {name}" for name in sprite])
    fitted = RidgeClassifier().fit(expanded[:2500], left[:2500])
    assert fitted.score(expanded[2500:], left[2500:]) > 0.95


def test_other_sources_are_refused(toy):
    with pytest.raises(UserError, match="does not hold one of AtariARI's games"):
        Task.of(toy().episodes)
