"""`python -m analysis.probe RUN [SHARDS]`"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from analysis import outputs
from analysis.options import Sampled
from collect import cli
from collect.console import next_command, stderr
from collect.errors import UserError


@dataclass
class Options(Sampled):
    """Say which unit tracks what and whether that is real, and draw the paper's Figure 2."""

    details: bool = False
    """Print the evidence too: other measures, controls, swap tests, gates, RAM and metrics."""
    json: bool = False
    """Print all the findings as JSON, for scripts."""
    figure: Path | None = None
    """Where Figure 2 goes: .png, .pdf, .svg, or .gif to animate it. Default: RUN/figure2.png."""


def main(options: Options) -> None:
    if options.figure:
        outputs.check("--figure", options.figure, *outputs.STILLS, ".gif")
    from analysis import figures, sweeps, tables
    from analysis.findings import examine

    with stderr.status("Probing"):
        study = options.study()
        findings = examine(study)
    if options.json:
        print(json.dumps(asdict(findings), indent=1, allow_nan=False))
    else:
        tables.summarise(findings, options.details)
        if not options.details:
            stderr.print("Add --details for the evidence.")

    path = options.figure or options.run / "figure2.png"
    rows = sweeps.best_rows(study, findings)
    try:
        if path.suffix.lower() == ".gif":
            figures.animate(study, rows, path, "--figure")
        else:
            figures.save(figures.figure2(study, rows), path, "--figure")
        stderr.print(f"Figure 2 is in {path}")
    except UserError as error:
        if options.figure:
            raise
        stderr.print(f"Figure 2 is left out: {error}")  # The findings are what was asked for.
    next_command("analysis.report", *options.arguments)


if __name__ == "__main__":
    cli.run(Options, main)
