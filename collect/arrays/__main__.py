"""Turn frames that you already have into shards: `python -m collect.arrays frames.npz`."""

from collect import cli
from collect.arrays.options import Options


def main(options: Options) -> None:
    from collect.arrays.command import collect

    collect(options)


if __name__ == "__main__":
    cli.run(Options, main)
