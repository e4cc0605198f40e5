"""Record games of Breakout: `python -m collect.breakout --episodes 500`."""

from collect import atari, cli

if __name__ == "__main__":
    cli.run(atari.Options, lambda options: atari.record("breakout", options))
