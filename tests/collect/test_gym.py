import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from collect.columns import find_angles
from collect.shards import open_folder


class Lamp(gymnasium.Env):
    """Its picture is its brightness. It reuses its arrays, as environments may."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012
    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(
        lamp=spaces.Tuple([spaces.Box(0, 255, (1,)), spaces.Discrete(9)]),
        camera=spaces.Box(0, 255, (4, 4, 3), np.uint8),
        mission=spaces.Text(9),
    )

    def __init__(self, render_mode, steps=5, draws=True):
        self.render_mode, self.steps, self.draws = render_mode, steps, draws
        self.level, self.screen = np.zeros(1), np.zeros((20, 30, 3), np.uint8)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.age = -1
        return self.step(0)[0], {}

    def step(self, action):
        self.age += 1
        self.level[:] = self.screen[:] = self.np_random.integers(256)
        seen = {"lamp": (self.level, self.age), "camera": self.screen[:4, :4], "mission": "shine"}
        return seen, 0, self.age == self.steps, False, {}

    def render(self):
        return self.screen if self.draws else None


gymnasium.register("Lamp-v0", Lamp)


@pytest.fixture
def collected(command, tmp_path):
    def run(*options, out="shards"):
        command("collect.gym", "--episodes=2", "--workers=1", "--out", tmp_path / out, *options)
        return open_folder(tmp_path / out)

    return run


def test_the_pendulums_angle_is_where_its_rod_points(collected):
    for shard in collected("Pendulum-v1", "--frames=15", "--size=64"):
        assert shard.factor_names == ("obs_0", "obs_1", "obs_2", "angle")
        assert shard.periods == {"angle": 2 * np.pi}
        frames = shard.rgb(np.arange(15)).astype(int)
        red = (frames[..., 0] - frames[..., 2]).clip(0)
        right, down = (red.sum(axis) @ (np.arange(64) - 31.5) for axis in (1, 2))
        turned = np.arctan2(-right, -down) - shard.array("factors/angle")
        assert np.cos(turned).min() > 0.995


def test_each_frame_has_its_own_observation_and_an_episode_ends_with_the_environments(collected):
    shard = collected("Lamp-v0", "--kwargs", '{"steps": 3}')[1]
    assert shard.factor_names == ("lamp_0", "lamp_1") and shard.size == (20, 30)
    assert shard.array("factors/lamp_1").tolist() == [0, 1, 2, 3]
    assert (shard.array("factors/lamp_0") == shard.rgb(np.arange(4)).T).all()
    assert len(set(shard.array("factors/lamp_0"))) > 1


def test_an_episode_depends_only_on_the_seed_and_its_number(collected):
    cart = ["CartPole-v1", "--frames=6", "--size=90"]
    first, other = collected(*cart), collected(*cart, "--seed=1", out="other")
    again = collected(*cart, "--workers=2", out="again")
    assert [shard.digest for shard in first] == [shard.digest for shard in again]
    assert len({shard.digest for shard in first + other}) == 4 and first[0].size == (60, 90)


def test_angles_are_found_wherever_their_columns_are_and_flags_are_not_angles():
    a, b, noise = np.random.default_rng(0).uniform(-1, 1, (3, 50)).astype(np.float32)
    table = [np.cos(a), np.cos(b), np.sin(a), noise, np.sin(b), 1.0 * (a > 0), 1.0 * (a <= 0)]
    found = find_angles(dict(zip("abcdefg", table, strict=True)))
    assert found == {"angle_0": ("a", "c"), "angle_1": ("b", "e")}


@pytest.mark.parametrize(
    "options, sentence",
    [
        (["Pendulm-v1"], "Did you mean: `Pendulum`?"),
        (["no_such_module:Lamp-v0"], "no_such_module"),
        (["Lamp-v0", "--kwargs=steps=3"], "--kwargs must be a JSON object"),
        (["Lamp-v0", '--kwargs={"stpes": 3}'], "stpes"),
        (["Lamp-v0", '--kwargs={"draws": false}'], "draws no picture"),
        (["Lamp-v0", "--size=0"], "--size must be"),
    ],
)
def test_a_mistake_is_one_sentence_and_makes_no_folder(refusal, tmp_path, options, sentence):
    assert sentence in refusal("collect.gym", *options, "--out", tmp_path / "shards")
    assert not (tmp_path / "shards").exists()
