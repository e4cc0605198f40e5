"""`python -m analysis.probe RUN [SHARDS]`"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from analysis.options import STILLS, Sampled, check_output
from collect import cli
from collect.console import next_command, stderr


@dataclass
class Options(Sampled):
    """Say which unit tracks what and whether that is real, and draw the paper's Figure 2."""

    json: bool = False
    """Print the findings as JSON, for scripts."""
    figure: Path | None = None
    """Where Figure 2 goes: .png, .pdf, .svg, or .gif to animate it. Default: RUN/figure2.png."""


def main(options: Options) -> None:
    check_output("--figure", options.figure, *STILLS, ".gif")
    from analysis import figures, sweeps, tables
    from analysis.findings import examine
    from analysis.study import Study

    with stderr.status("Probing"):
        study = Study.of(options.run, options.shards, options.frames)
        findings = examine(study)
    if options.json:
        print(json.dumps(asdict(findings), indent=1, allow_nan=False))
    else:
        print(tables.headline(findings), end="\n\n")
        tables.show(tables.tabulate(findings))

    path = options.figure or options.run / "figure2.png"
    rows = sweeps.best_rows(study, findings)
    if path.suffix == ".gif":
        figures.animate(study, rows, path)
    else:
        figures.save(figures.figure2(study, rows), path)
    stderr.print(f"Figure 2 is in {path}")
    next_command("analysis.report", *options.arguments)


if __name__ == "__main__":
    cli.run(Options, main)
