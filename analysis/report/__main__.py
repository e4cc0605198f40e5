"""`python -m analysis.report RUN [SHARDS]`"""

from dataclasses import dataclass
from pathlib import Path

from analysis import outputs, report
from analysis.options import Sampled
from collect import cli
from collect.console import next_command, stderr


@dataclass
class Options(Sampled):
    """Write one interactive HTML file about a run, which works offline."""

    control: Path | None = None
    """A run to show beside it, such as the same training with --gate open."""
    out: Path | None = None
    """The file to write. Default: RUN/report.html."""


def main(options: Options) -> None:
    path = options.out or options.run / "report.html"
    if options.out:
        outputs.check("--out", path, ".html")
    with stderr.status("Writing the report"):
        study = options.study()
        control = options.study(options.control) if options.control else None
        report.write(study, path, control, "--out")
    print(path)
    next_command("webbrowser", path.resolve().as_uri())


if __name__ == "__main__":
    cli.run(Options, main)
