"""What `collect.atari` and `collect.breakout` do."""

from dataclasses import dataclass
from pathlib import Path

from collect.console import next_command, stderr
from collect.errors import require
from collect.simulation import check_seed

MAX_FRAME_SKIP = 60


@dataclass(kw_only=True)
class Options:
    """Let an agent play whole games, and write each as a shard. The same command again resumes."""

    episodes: int = 500
    """Games that the folder should hold."""
    out: Path = Path("shards")
    """Folder for the shards."""
    seed: int = 0
    """With its number, decides each game."""
    workers: int | None = None
    """Processes that play; by default one for each core."""
    agent: str | None = None
    """A DQN's file, a Hugging Face id (owner/name), or `random`; by default the shipped DQN."""
    epsilon: float = 0.01
    """Share of the agent's actions that are drawn at random."""
    frame_skip: int = 4
    """Emulator frames in a step."""
    sticky: float = 0.0
    """Chance, in each emulator frame, that the last action stays on; ALE's v5 games use 0.25."""
    merge: bool = False
    """Store the brighter pixel of each step's last two frames, as DQN's preprocessing does."""
    keep_flicker: bool = False
    """Store the emulator's frames as they are, though objects that flicker are then missing."""
    scheduler: str | None = None
    """Address of a Dask scheduler, whose workers then play."""


def record(typed_game: str, options: Options) -> None:
    require(options.episodes >= 1, "--episodes must be at least 1.")
    check_seed(options.seed)
    require(0 <= options.epsilon <= 1, "--epsilon must be from 0 to 1.")
    require(0 <= options.sticky < 1, "--sticky must be 0 or more, and below 1.")
    require(
        1 <= options.frame_skip <= MAX_FRAME_SKIP,
        f"--frame-skip must be from 1 to {MAX_FRAME_SKIP}.",
    )

    require(
        not (options.merge and options.keep_flicker),
        "--merge and --keep-flicker ask for different frames; give only one.",
    )

    from collect import folder
    from collect.atari import games, loading
    from collect.atari.emulator import emulator_for
    from collect.atari.playing import Player

    game = games.resolve(typed_game)
    emulator = emulator_for(game, options.frame_skip, options.sticky)
    if options.agent is None and loading.shipped(game).exists():
        name, agent = "shipped", loading.load(str(loading.shipped(game)), emulator)
    elif options.agent in (None, "random"):
        name, agent = "random", None
        if options.agent is None:
            stderr.print(f"No DQN ships for {game}, so play is random; --agent takes yours.")
    else:
        name, agent = options.agent, loading.load(options.agent, emulator)
    if agent and options.frame_skip != 4:
        stderr.print("An agent trained at the usual frame skip of 4 plays worse at another.")

    if agent and not options.epsilon:
        stderr.print("At --epsilon 0, long stretches of different games will be the same.")

    how = {
        "game": game,
        "seed": options.seed,
        "epsilon": options.epsilon if agent else 1.0,
        "frame_skip": options.frame_skip,
        "sticky": options.sticky,
        "merge": options.merge,
        # None is not stored, so only mended shards have this setting.
        "deflicker": not (emulator.game.steady or options.merge or options.keep_flicker) or None,
    }
    player = Player(agent=agent, agent_name=name, **how)  # type: ignore[arg-type]
    settings = {"source": "atari", **how, "agent_hash": agent.hash if agent else "random"}
    if emulator.game.avatar:  # so that a folder with these factors is never mixed with one without
        settings["labels"] = "AtariARI"
    made = folder.fill(
        options.out,
        settings,
        options.episodes,
        player.record,
        palette=emulator.palette,
        workers=options.workers,
        scheduler=options.scheduler,
    )
    print(f"{options.out}: {options.episodes} games of {game}, {made} of them new")
    next_command("learner.train", options.out)
