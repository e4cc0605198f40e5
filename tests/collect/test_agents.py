"""Users' agents and `collect.train_agent`, against the real stable-baselines3."""

import base64
import hashlib
import io
import json
import os
import pickle
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from huggingface_hub import constants
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv, WarpFrame
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

from collect.atari import loading, training
from collect.atari.emulator import Emulator, emulator_for
from collect.atari.environment import ShapedEnv
from collect.atari.policy import Policy
from collect.atari.reward_shaping import SHAPING
from collect.errors import UserError
from collect.shards import open_folder


def wrapped(game):
    """Stable-baselines3's frame pipeline, without the wrappers that act on their own."""
    env = gymnasium.make(f"ALE/{game}-v5", frameskip=1, repeat_action_probability=0)
    return VecFrameStack(DummyVecEnv([lambda: WarpFrame(MaxAndSkipEnv(env))]), 4)


def load(name, game="breakout"):
    return loading.load(str(name), emulator_for(game, 4, 0.0))


def repack(source, target, **changes):
    """A copy of a zip with `data` or `policy` replaced."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in ["data", "policy.pth"]:
            new.writestr(name, changes.get(name.removesuffix(".pth")) or old.read(name))
    return target


def saved(thing, **options):
    file = io.BytesIO()
    torch.save(thing, file, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    """A CNN DQN whose choice depends on the picture, and its zip."""
    torch.set_num_threads(1)
    env = wrapped("Breakout")
    model = DQN("CnnPolicy", env, buffer_size=1, seed=0)
    env.reset()
    seen = np.concatenate([env.step([step % 4])[0] for step in range(40)])[4:]
    with torch.no_grad():
        model.q_net.q_net[0].weight *= 1000
        model.q_net.q_net[0].bias -= model.q_net(model.policy.obs_to_tensor(seen)[0]).mean(0)
    path = tmp_path_factory.mktemp("cnn") / "dqn.zip"
    model.save(path)
    return model, path


@pytest.mark.parametrize(
    "name, game", [("Breakout", "breakout"), ("SpaceInvaders", "space_invaders")]
)
def test_observations_and_actions_equal_those_of_stable_baselines3(cnn, name, game):
    model, agent = cnn[0], load(cnn[1])
    env, emulator, rng = wrapped(name), Emulator(game), np.random.default_rng(0)
    env.reset()
    emulator.reset(rng)
    emulator.ale.restoreState(env.envs[0].unwrapped.ale.cloneState())
    policy, chosen = Policy(agent, emulator), set()
    for step, action in enumerate(rng.integers(4, size=110)):
        emulator.step(action)
        theirs, ours = env.step([action])[0][0], policy.observe()
        if step >= 3:  # until then their stack holds the screen at reset
            assert np.array_equal(ours, theirs)
            greedy = model.predict(theirs, deterministic=True)[0]
            assert policy.action(ours) == greedy
            chosen.add(int(greedy))
    assert len(chosen) > 1 or game != "breakout"


def test_a_zip_collects_and_is_known_by_its_weights(command, cnn, tmp_path):
    out = tmp_path / "shards"
    command("collect.breakout", "--agent", cnn[1], "--episodes=1", "--out", out)
    moved = repack(cnn[1], tmp_path / "my agent.zip")
    command("collect.breakout", "--agent", moved.with_suffix(""), "--episodes=2", "--out", out)
    assert [shard.attrs["agent_hash"] for shard in open_folder(out)] == [load(cnn[1]).hash] * 2


def test_an_agent_on_all_of_ram_plays_as_in_stable_baselines3(tmp_path):
    model = DQN("MlpPolicy", gymnasium.make("ALE/Breakout-v5", obs_type="ram"), buffer_size=1)
    model.save(tmp_path / "ram.zip")
    agent, emulator = load(tmp_path / "ram.zip"), emulator_for("breakout", 4, 0.0)
    theirs = model.q_net(torch.tensor([list(emulator.ram)]))[0].detach()
    policy = Policy(agent, emulator)
    np.testing.assert_allclose(policy.values(policy.observe()), theirs, atol=1e-3)


def test_old_zips_load_and_no_code_in_a_zip_runs(cnn, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    def field(pickled):
        return {":type:": "<class 'x'>", ":serialized:": base64.b64encode(pickled).decode()}

    data = {
        "observation_space": field(b"cgym.spaces.box\nBox\n."),
        "_last_obs": field(b"cnumpy.core.numeric\n_frombuffer\n."),
        "lr_schedule": field(pickle.dumps(Marker())),
        "optimize_memory_usage": True,
        "buffer_size": 1_000_000,
    }
    legacy = saved(cnn[0].policy.state_dict(), _use_new_zipfile_serialization=False)
    old = repack(cnn[1], tmp_path / "old.zip", data=json.dumps(data), policy=legacy)
    assert load(old).hash == load(cnn[1]).hash
    for is_new in [True, False]:
        code = saved({"q_net.q_net.0.weight": Marker()}, _use_new_zipfile_serialization=is_new)
        with pytest.raises(UserError, match="holds more than tensors"):
            load(repack(cnn[1], tmp_path / "code.zip", policy=code))
    with pytest.raises(UserError, match="is broken"):
        load(repack(cnn[1], tmp_path / "short.zip", policy=legacy[:-4]))
    assert not (tmp_path / "ran").exists()


def test_agents_that_will_not_do_are_explained(cnn, tmp_path):
    PPO("MlpPolicy", "CartPole-v1").save(tmp_path / "ppo")
    DQN("MlpPolicy", "CartPole-v1", buffer_size=1).save(tmp_path / "pole")
    tanh = {"activation_fn": torch.nn.Tanh}
    DQN("MlpPolicy", "CartPole-v1", buffer_size=1, policy_kwargs=tanh).save(tmp_path / "tanh")
    (tmp_path / "half.zip").write_bytes(cnn[1].read_bytes()[:100_000])
    (tmp_path / "empty.safetensors").touch()
    vast = {"q_net.q_net.0.weight": torch.zeros(1).expand(10**6, 10**6)}
    repack(cnn[1], tmp_path / "vast.zip", policy=saved(vast))
    for name, cause in {
        "ppo.zip": "is not a DQN",
        "pole.zip": "does not take this game's observations",
        "tanh.zip": "its own activation",
        "half.zip": "is broken",
        "empty.safetensors": "is broken",
        "vast.zip": "limit of 256 MiB",
        "absent.zip": "is not a file",
    }.items():
        with pytest.raises(UserError, match=f"{name} .*{cause}"):
            load(tmp_path / name)
    with pytest.raises(UserError, match="has 4 actions but pong has 6"):
        load(cnn[1], "pong")
    with pytest.raises(UserError, match="plays pong"):
        load(loading.shipped("pong"))


def test_the_hub_through_a_local_stand_in(cnn, monkeypatch, tmp_path):
    body = cnn[1].read_bytes()
    files = {"/sb3/dqn-Game/resolve/main/dqn-Game.zip", "/sb3/other/resolve/main/best.zip"}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path in files else 404)
            if self.path not in files:
                known = self.path.startswith("/sb3/")
                self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", len(body) * (self.path in files))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body * (self.path in files))

    def point_at(port):
        endpoint = f"http://127.0.0.1:{port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        point_at(hub.server_port)
        assert load("sb3/dqn-Game").hash == load("sb3/other:best.zip").hash == load(cnn[1]).hash
        with pytest.raises(UserError, match=r"has no other\.zip"):
            load("sb3/other")
        with pytest.raises(UserError, match="neither a file nor a repository"):
            load("nobody/nothing")
        hub.shutdown()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between its retries
        point_at(deaf.getsockname()[1])
        assert load("sb3/dqn-Game").hash == load(cnn[1]).hash  # from the cache
        with pytest.raises(UserError, match="could not fetch sb3/new"):
            load("sb3/new")


@pytest.mark.parametrize("game", SHAPING)
def test_the_environments_keep_gymnasiums_rules(game):
    env = ShapedEnv(game)
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    env.action_space.seed(0)
    steps = (env.step(env.action_space.sample()) for _ in range(1000))
    assert next(reward for _, reward, ended, *_ in steps if ended) == -1


@pytest.mark.filterwarnings("ignore:`n_steps=3` is ignored")
@pytest.mark.parametrize("policy, steps", [("ram", 320), ("cnn", 100)])
def test_training_resumes_and_its_agent_plays(
    command, refusal, monkeypatch, tmp_path, policy, steps
):
    def interrupt(checkpoints):
        raise KeyboardInterrupt

    out = tmp_path / "agent"
    train = ["collect.train_agent", "Breakout", "--policy", policy, "--trials=1", "--out", out]
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(training.Checkpoints, "_keep_if_best", interrupt)
        command(*train, "--steps", steps)
    halfway = DQN.load(out / "checkpoint.zip")
    assert halfway.num_timesteps == steps // 2
    assert '"steps"' in refusal(*train, "--steps", steps + 1)

    resumed = (training.ram_dqn if policy == "ram" else training.cnn_dqn)("breakout", steps, 1)
    training.resume(resumed, out / "checkpoint.zip")
    torch.testing.assert_close(resumed.policy.state_dict(), halfway.policy.state_dict())

    assert "mean score" in command(*train, "--steps", steps).out
    assert DQN.load(out / "checkpoint.zip").num_timesteps == steps
    halfway.save(tmp_path / "halfway.zip")
    assert load(out / "checkpoint.zip").hash != load(tmp_path / "halfway.zip").hash
    assert load(out).actions == 4

    (out / "checkpoint.zip").write_bytes(b"PK")
    assert "checkpoint.zip is broken" in refusal(*train, "--steps", steps)
