from collect import cli
from collect.video.command import Options, main

if __name__ == "__main__":
    cli.run(Options, main)
