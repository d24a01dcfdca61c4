"""Results on stdout."""

from collections.abc import Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bayeslin._cli.session import erase_progress, printable
from bayeslin._comparison import wording
from bayeslin._comparison.record import Record
from bayeslin._core.progress import notice

_MOST_ROWS = 500


def say(text: str = "", style: str = "") -> None:
    erase_progress()
    Console().print(Text(printable(text), style=style), soft_wrap=True)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if place else "left", no_wrap=True)
    for row in rows[:_MOST_ROWS]:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    erase_progress()
    Console(width=10_000).print(grid)  # A narrow terminal wraps; no digit is cut off.
    if len(rows) > _MOST_ROWS:
        say(f"... and {len(rows) - _MOST_ROWS:,} more. --json gives them all.")


def terms(frame: pd.DataFrame) -> None:
    text = wording.formatted(frame).reset_index()
    table(list(text.columns), text.to_numpy().tolist())


def comparison(record: Record) -> None:
    say(wording.heading(record), "bold")
    terms(record.table)
    for sentence in wording.details(record):
        say(sentence)
    say(
        wording.verdict_sentence(record), "green" if record.verdict.word == "agrees" else "bold red"
    )
    say()


def warnings(name: str, messages: Sequence[str]) -> None:
    for message in messages:
        notice(f"Warning ({name}): {message}")
