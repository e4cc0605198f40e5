"""`python -m analysis.report RUN [SHARDS]`"""

from dataclasses import dataclass
from pathlib import Path

from analysis.options import Sampled, check_output
from collect import cli
from collect.console import next_command, stderr
from collect.files import atomic


@dataclass
class Options(Sampled):
    """Write one interactive HTML file about a run, which works offline."""

    out: Path | None = None
    """The file to write. Default: RUN/report.html."""


def main(options: Options) -> None:
    check_output("--out", options.out, ".html")
    from analysis.report.page import render
    from analysis.study import Study

    path = options.out or options.run / "report.html"
    with stderr.status("Writing the report"):
        page = render(Study.of(options.run, options.shards, options.frames))
    with atomic(path) as partial:
        partial.write_text(page, encoding="utf-8")
    print(path)
    next_command("webbrowser", path.resolve().as_uri())


if __name__ == "__main__":
    cli.run(Options, main)
