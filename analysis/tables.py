"""Findings as tables of text, the same in the terminal and in the report."""

from collections.abc import Iterable
from dataclasses import dataclass

import rich.table
from rich import box
from rich.console import Console

from analysis.findings import Finding, Findings, Verdict
from analysis.inputs.sampling import FEWEST_LABELS
from analysis.measures import STRONG
from analysis.swaps.trials import Swap

LISTED = 8  # rows of the tables that could run to hundreds


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


def show(tables: Iterable[Table]) -> None:
    """Print to standard output. Names stay text, and a file gets lines that are not wrapped."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    for table in tables:
        grid = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for name in table.header:
            grid.add_column(name, overflow="fold")
        for row in table.rows:
            grid.add_row(*row)
        console.print(table.title, style="bold")
        console.print(grid)


def summarise(findings: Findings, details: bool = False) -> None:
    """Print the verdicts, or without labels the busiest units. `details` adds every other table."""
    print(headline(findings), *findings.left_out, sep="\n", end="\n\n")
    show(tabulate(findings)[: None if details else 1])


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def headline(findings: Findings) -> str:
    return (
        f"{findings.units} units ({findings.dead_units} dead), on {findings.frames:,} frames "
        f"of {findings.episodes} unseen episode{'s' * (findings.episodes != 1)}"
    )


def tabulate(findings: Findings) -> list[Table]:
    """The tables that have something to say about this run; the verdicts come first."""
    factors = [(name, f) for name, f in findings.factors.items() if f.scored]
    swaps = [[name, *_swap(f.swap), *_reader(f)] for name, f in factors if f.reader]
    swaps += [[f"{name}, x and y", *_swap(o.swap), "", ""] for name, o in findings.objects.items()]
    tables = [
        Table(
            "Verdicts",
            ["factor", "unit", "|r|", "runner-up", "partial", "swap", "verdict"],
            [[name, *_verdict(f)] for name, f in findings.factors.items()],
        ),
        Table(
            "Other measures of each factor's unit",
            ["factor", "95% of |r|", "Spearman", "information", "R² alone", "|r| of all units"],
            [[name, *_measures(f)] for name, f in factors],
        ),
        Table(
            "Angles: the error that is left, in degrees",
            ["factor", "period", "median", "95% are within"],
            [
                [name, f"{a.period:.4g}", number(a.median_error, 1), number(a.error_95, 1)]
                for name, f in factors
                if (a := f.angle)
            ],
        ),
        Table(
            "Controls: the |r| that is reached without this model",
            ["factor", "untrained", "its swap test", "PCA", "other factors"],
            [[name, *map(number, vars(f.controls).values())] for name, f in factors],
        ),
        Table(
            "Swap tests, read from pixels, and the reader on real frames",
            [
                "factor",
                "trials",
                "passed",
                "shown",
                "rest moved",
                "unswapped",
                "also moved",
                "legible",
                "ceiling",
            ],
            swaps,
        ),
        Table(
            "Gates: does the unit open when its factor changes?",
            ["factor", "events", "precision", "recall"],
            [
                [name, str(gate.events), number(gate.precision), number(gate.recall)]
                for name, f in factors
                if (gate := f.gate)
            ],
        ),
        busiest(findings),
        Table(
            "RAM bytes that a unit follows best",
            ["byte", "unit", "|r|"],
            [[str(byte), u.name, number(u.r)] for byte, u in findings.ram.items()][:LISTED],
        ),
        _positions(findings),
        Table("The whole model", ["measure", "value"], _overall(findings)),
    ]
    return [table for table in tables if table.rows]


def busiest(findings: Findings) -> Table:
    """The units that open most, each with the byte that it follows best, where there is RAM."""
    opens = findings.gates.opens if findings.gates else {}
    table = Table("Units that open most", ["unit", "share of pairs"], [])
    table.rows = [[name, number(share)] for name, share in opens.items() if share][:LISTED]
    if findings.ram:
        best = {name: [str(m.byte), number(m.r)] for name, m in findings.ram_by_unit.items()}
        table.header += ["RAM byte", "|r|"]
        table.rows = [row + best.get(row[0], ["-", "-"]) for row in table.rows]
    return table


def beside(findings: Findings, control: Findings) -> Table:
    """The whole model's measures, beside a control's."""
    own, other = (dict(_overall(each)) for each in (findings, control))
    rows = [[name, own.get(name, "-"), other.get(name, "-")] for name in own | other]
    return Table("The whole model", ["measure", "this", "control"], rows)


def _positions(findings: Findings) -> Table:
    """The x and y of each thing that the model finds, with the byte that it follows best."""
    matches = list(findings.ram_while_present_by_unit.values())[:LISTED]
    return Table(
        "Positions against RAM, in the frames where the thing is present",
        ["unit", "byte", "|r|", "share of frames"],
        [[m.name, str(m.byte), number(m.r), number(m.present)] for m in matches],
    )


def remarks(finding: Finding) -> list[str]:
    """What a verdict alone would hide."""
    if finding.verdict == Verdict.TOO_FEW:
        pick, score = finding.labelled
        return [f"{pick + score} unseen, and it takes {2 * FEWEST_LABELS}"]
    if not finding.has_unit:
        return []
    readable = finding.reader and finding.reader.reliable
    notes = {
        "as an angle": finding.angle,
        "as categories": finding.categorical,
        "folded": finding.folded,
        f"copied by {finding.copy and finding.copy.name}": finding.copy,
        "no swap test: real frames could not be read": finding.reader and not readable,
        "no swap test: too few frames differ enough": readable and not finding.swap,
    }
    moved = finding.swap.also_moved if finding.swap else {}
    if culprits := [name for name, share in moved.items() if share > 1 - STRONG]:
        notes[f"its swap also moves {', '.join(culprits)}"] = True
    return [note for note, applies in notes.items() if applies]


def _verdict(f: Finding) -> list[str]:
    verdict = "; ".join([f.verdict, *remarks(f)])
    if not f.scored:
        return [*"-----", verdict]
    runner_up = f.runner_up.r if f.runner_up else None
    values = f.unit.r, runner_up, f.partial, f.swap.passed if f.swap else None
    return [f.unit.name, *map(number, values), verdict]


def _measures(f: Finding) -> list[str]:
    interval = " to ".join(map(number, f.interval)) if f.interval else "-"
    return [interval, *map(number, (f.spearman, f.information, f.predictability, f.all_units))]


def _swap(swap: Swap | None) -> list[str]:
    if swap is None:
        return ["0", *"-----"]
    shares = map(number, (swap.passed, swap.shown))
    also = ", ".join(f"{name} {share:.2f}" for name, share in swap.also_moved.items()) or "-"
    return [str(swap.trials), *shares, number(swap.rest_moved, 4), number(swap.unswapped), also]


def _reader(f: Finding) -> list[str]:
    return [number(f.reader.legible), number(f.reader.ceiling)] if f.reader else ["-", "-"]


def _overall(findings: Findings) -> list[list[str]]:
    values: dict[str, float | None] = {
        name.upper() if len(name) == 3 else f"DCI {name}": value
        for name, value in findings.metrics.items()
    }
    values["error on changed pixels, over repeating the frame"] = findings.prediction_error
    if gates := findings.gates:
        values["one factor changes, and its unit opens"] = gates.picks_changed_factor
        values["as many gates open as factors change"] = gates.count_matches
    for name, found in findings.objects.items():
        values[f"no {name} is drawn when there is none"] = found.not_drawn
    return [[name, number(value)] for name, value in values.items() if value is not None]
