"""Record games of Breakout: `python -m collect.breakout --episodes 500`."""

from collect import cli
from collect.atari.command import Options, record

if __name__ == "__main__":
    cli.run(Options, lambda options: record("breakout", options))
