"""Record games of any Atari title: `python -m collect.atari pong`."""

from dataclasses import dataclass

from tyro.conf import Positional

from collect import cli
from collect.atari.command import Options, record


@dataclass(kw_only=True)
class AnyGame(Options):
    """Let an agent play whole games, and write each as a shard. The same command again resumes."""

    game: Positional[str]
    """Any ALE game: pong, Pong, ALE/Pong-v5 or PongNoFrameskip-v4."""


if __name__ == "__main__":
    cli.run(AnyGame, lambda options: record(options.game, options))
