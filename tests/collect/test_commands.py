"""`collect.breakout`, `collect.atari` and `collect.info`, as a user meets them."""

import shutil

import pytest

from collect.shards import open_folder

QUICK = ["collect.breakout", "--agent=random", "--workers=1"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.h5")}


@pytest.fixture
def folder(command, tmp_path):
    command(*QUICK, "--episodes=2", "--out", tmp_path / "shards")
    return tmp_path / "shards"


def test_asking_for_more_adds_only_the_rest(command, folder, tmp_path):
    before = {path: path.stat().st_ino for path in folder.glob("*.h5")}
    printed = command(*QUICK, "--episodes=3", "--out", folder)
    assert "1 of them new" in printed.out and "python -m learner.train" in printed.err
    assert before == {path: path.stat().st_ino for path in before}
    command(*QUICK, "--episodes=3", "--out", tmp_path / "unbroken")
    assert contents(folder) == contents(tmp_path / "unbroken")


def test_each_seed_and_number_is_another_game(command, folder, tmp_path):
    command(*QUICK, "--episodes=2", "--seed=1", "--out", tmp_path / "other")
    assert (
        len({shard.digest for shard in open_folder(folder) + open_folder(tmp_path / "other")}) == 4
    )


@pytest.mark.parametrize(
    "other, setting",
    [
        ([*QUICK, "--seed=1"], "seed"),
        ([*QUICK, "--sticky=0.25"], "sticky"),
        ([*QUICK, "--frame-skip=2"], "frame_skip"),
        (["collect.breakout", "--epsilon=1"], "agent_hash"),
        (["collect.atari", "pong"], "game"),
    ],
)
def test_other_settings_are_refused(refusal, folder, other, setting):
    before = contents(folder)
    assert f"was made with {setting} " in refusal(*other, "--episodes=3", "--out", folder)
    assert contents(folder) == before


def test_a_renamed_shard_is_not_overwritten(refusal, folder):
    shutil.move(folder / "shard-000000.h5", folder / "shard-000002.h5")
    assert "was renamed" in refusal(*QUICK, "--episodes=3", "--out", folder)


@pytest.mark.parametrize(
    "option",
    ["episodes=0", "workers=0", "seed=-1", "epsilon=2", "epsilon=nan", "sticky=1", "frame-skip=0"],
)
def test_a_bad_option_is_named(refusal, tmp_path, option):
    message = refusal("collect.breakout", f"--{option}", "--out", tmp_path)
    assert f"--{option.split('=')[0]} must be" in message


def test_a_game_without_an_agent_is_played_at_random_and_says_so(command, tmp_path):
    printed = command("collect.atari", "Frogger", "--episodes=1", "--out", tmp_path)
    [shard] = open_folder(tmp_path)
    assert "play is random" in printed.err
    assert shard.has_ram and not shard.factor_names and shard.attrs["agent"] == "random"


def test_info_summarises(command, folder):
    lines = [" ".join(line.split()) for line in command("collect.info", folder).out.splitlines()]
    frames = sum(shard.length for shard in open_folder(folder))
    assert {"episodes 2", f"frames {frames} of 210x160", "endings 2 game over"} <= set(lines)
    assert any(line.startswith("lives 1 ") for line in lines)
    (folder / "shard-000000.h5").unlink()
    assert "missing" in command("collect.info", folder).out


def test_info_names_every_damaged_shard_and_collecting_again_mends_them(command, folder):
    whole = contents(folder)
    flipped = bytearray(whole["shard-000000.h5"])
    flipped[len(flipped) // 2] ^= 1
    (folder / "shard-000000.h5").write_bytes(flipped)
    (folder / "shard-000001.h5").write_bytes(whole["shard-000001.h5"][:20_000])
    with pytest.raises(SystemExit, match=r"(?s)000000.h5 is damaged.*000001.h5 is truncated"):
        command("collect.info", folder)

    assert "000001.h5 is truncated" in command(*QUICK, "--episodes=2", "--out", folder).err
    assert contents(folder) == whole
    assert (folder / "shard-000000.damaged").read_bytes() == flipped
