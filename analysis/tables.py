"""Findings as tables of text, the same in the terminal and in the report."""

from collections.abc import Iterable
from dataclasses import dataclass

import rich.table
from rich import box
from rich.console import Console

from analysis.findings import Finding, Findings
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


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def headline(findings: Findings) -> str:
    return (
        f"{findings.units} units ({findings.dead_units} dead), on {findings.frames:,} frames "
        f"of {findings.episodes} unseen episode{'s' * (findings.episodes != 1)}"
    )


def tabulate(findings: Findings) -> list[Table]:
    """The tables that have something to say about this run; the verdicts come first."""
    factors = findings.factors.items()
    swaps = [[name, *_swap(f.swap), *_reader(f)] for name, f in factors]
    swaps += [[f"{name}, x and y", *_swap(o.swap), "", ""] for name, o in findings.objects.items()]
    tables = [
        Table(
            "Verdicts",
            ["factor", "unit", "|r|", "runner-up", "partial", "swap", "verdict"],
            [[name, *_verdict(f)] for name, f in factors],
        ),
        Table(
            "Other measures of each factor's unit",
            ["factor", "95% of |r|", "Spearman", "information", "R² alone", "|r| of all units"],
            [[name, *_measures(f)] for name, f in factors],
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
        _sprites(findings),
        Table("The whole model", ["measure", "value"], _overall(findings)),
    ]
    return [table for table in tables if table.rows]


def busiest(findings: Findings) -> Table:
    """The units that open most, each with the byte that it leads, where there is RAM."""
    opens = findings.gates.opens if findings.gates else {}
    table = Table("Units that open most", ["unit", "share of pairs"], [])
    table.rows = [[name, number(share)] for name, share in opens.items() if share][:LISTED]
    if findings.ram:
        led = {u.name: [str(byte), number(u.r)] for byte, u in reversed(findings.ram.items())}
        table.header += ["RAM byte", "|r|"]
        table.rows = [row + led.get(row[0], ["-", "-"]) for row in table.rows]
    return table


def _sprites(findings: Findings) -> Table:
    """Each sprite's x and y, with the byte that it leads."""
    rows: dict[str, list[str]] = {}
    for byte, unit in findings.ram_while_present.items():
        rows.setdefault(unit.name, [unit.name, str(byte), number(unit.r), number(unit.present)])
    title = "Sprites against RAM, in the frames where they are present"
    return Table(title, ["unit", "byte", "|r|", "share of frames"], list(rows.values())[:LISTED])


def remarks(finding: Finding) -> list[str]:
    """What a verdict alone would hide."""
    notes = ["folded"] if finding.folded else []
    if finding.copy and finding.has_unit:
        notes.append(f"copied by {finding.copy.name}")
    if finding.has_unit and not finding.swap:
        notes.append("no swap test: real frames could not be read")
    return notes


def _verdict(f: Finding) -> list[str]:
    runner_up = f.runner_up.r if f.runner_up else None
    values = f.unit.r, runner_up, f.partial, f.swap.passed if f.swap else None
    return [f.unit.name, *map(number, values), "; ".join([f.verdict, *remarks(f)])]


def _measures(f: Finding) -> list[str]:
    interval = " to ".join(map(number, f.interval)) if f.interval else "-"
    return [interval, *map(number, (f.spearman, f.information, f.predictability, f.all_units))]


def _swap(swap: Swap | None) -> list[str]:
    if swap is None:
        return ["0", *"----"]
    shares = map(number, (swap.passed, swap.shown))
    return [str(swap.trials), *shares, number(swap.rest_moved, 4), number(swap.unswapped)]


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
