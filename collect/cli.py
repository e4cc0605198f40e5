"""Running a command: its options, and its exit on a user's mistake."""

import io
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import MISSING, fields
from difflib import get_close_matches
from functools import partial
from typing import Any

import tyro
from rich.text import Text

from collect.console import stderr
from collect.errors import UserError, not_installed

STYLE = (tyro.conf.PositionalMetavarFromFieldName, tyro.conf.DisallowNone)
# In tyro's help: an option, and the words that stand for its values, such as INT or {a,b}.
OPTION = re.compile(r"^\W*?(--[\w.-]+)((?: (?:[A-Z]{3,}\b|[\[{.])\S*)*)", re.MULTILINE)


def run[Options](options: type[Options], main: Callable[[Options], None]) -> None:
    """Read the dataclass `options` from the command line and give it to `main`."""
    try:
        main(_parse(options))
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {not_installed(error, '.')}")
    except KeyboardInterrupt:
        stderr.print("Interrupted.")
        sys.exit(130)


def _parse[Options](options: type[Options]) -> Options:
    module = sys.modules["__main__"].__spec__
    name = f"python -m {module.name.removesuffix('.__main__')}" if module else None
    parse: Any = partial(tyro.cli, options, prog=name, config=STYLE)
    try:
        with redirect_stderr(io.StringIO()) as panel:
            return parse()
    except SystemExit as stop:
        if not stop.code:  # --help
            raise
        raise UserError(_sentence(options, parse, _plain(panel))) from None


def _sentence(options: Any, parse: Any, panel: str) -> str:
    """Say in one sentence what tyro said in a panel."""
    with redirect_stdout(io.StringIO()) as manual, suppress(SystemExit):
        parse(args=["--help"])
    takes = dict(OPTION.findall(_plain(manual)))
    takes.pop("--help", None)
    if unknown := re.search(r"Unrecognized \w+:\s+(\S+?),?\s", panel):
        near = get_close_matches(unknown[1].split("=")[0], takes, 1)
        mend = f"did you mean {near[0]}?" if near else "see --help."
        return f"{unknown[1]} is not an option here; {mend}"
    required = [field.name for field in fields(options) if field.default is MISSING]
    names = {name.replace("_", "-").upper() for name in required}
    for word in re.findall(r"--[\w.-]*\w|[A-Z][A-Z-]+\b|(?<=')[a-z-]+(?=')", panel):
        if takes.get(word):
            return f"{word} takes{takes[word]}; see --help."
        if word.upper() in names:
            return f"{word.upper()} is missing; see --help."
    return "these options do not fit together; see --help."


def _plain(printed: io.StringIO) -> str:
    """Without the colours that it has in a terminal."""
    return Text.from_ansi(printed.getvalue()).plain
