"""The one error and the one warning that bayeslin raises, and help in wording them."""

import difflib
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

_PACKAGE = str(Path(__file__).parent.parent)


class BayeslinError(ValueError):
    """Input that bayeslin cannot use. The message names the cause and the way out."""

    __module__ = "bayeslin"


class BayeslinWarning(UserWarning):
    """A result that exists but needs a caveat."""

    __module__ = "bayeslin"


class Serious(str):
    """A caveat that says an estimate or an interval is wrong. Any other caveat is a plain `str`.

    Every form of output shows these first, and in full.
    """


class Misfit(Serious):
    """A sign, from the point estimate alone, that the model does not suit the data."""


def serious(messages: Iterable[str]) -> list[str]:
    """Return the messages that are marked `Serious`."""
    return [message for message in messages if isinstance(message, Serious)]


def minor(messages: Iterable[str]) -> list[str]:
    """Return the messages that are not marked `Serious`."""
    return [message for message in messages if not isinstance(message, Serious)]


def by_severity(messages: Iterable[str]) -> list[str]:
    """Return each message once, with the serious ones first.

    A serious message is one that says an estimate or an interval is wrong.
    """
    return sorted(dict.fromkeys(messages), key=lambda message: not isinstance(message, Serious))


def warn(messages: Iterable[str]) -> None:
    """Issue each message once as a `BayeslinWarning`, attributed to the user's own line."""
    for message in by_severity(messages):
        warnings.warn(message, BayeslinWarning, skip_file_prefixes=(_PACKAGE,))


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message: 'a', 'b' and 'c'."""
    quoted = [f"'{name}'" if isinstance(name, str) else str(name) for name in names]
    if len(quoted) > most:
        return f"{', '.join(quoted[:most])} and {len(quoted) - most:,} more"
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def count(number: float, noun: str) -> str:
    """Return a number with its noun, such as "1 row" or "1,200 rows"."""
    shown = f"{number:,.2f}" if number % 1 else f"{int(number):,}"
    return f"{shown} {noun}{'' if number == 1 else 's'}"


def rows_named(labels: Sequence[object]) -> str:
    """Return a phrase that names some rows, such as "row 3 (and in 7 and 9)"."""
    if len(labels) < 2:
        return f"row {listing(labels)}"
    return f"row {listing(labels[:1])} (and in {listing(labels[1:])})"


def rounded(value: float, digits: int = 4) -> str:
    """Format a number to that many significant digits.

    Large numbers have no exponent below a billion: 17690, not 1.769e+04.
    """
    return f"{float(f'{value:.{digits}g}'):z.9g}"


def suggestion(name: str, known: Sequence[str]) -> str:
    """Return a sentence that offers the closest known name, or else lists the choices."""
    by_key = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), by_key, n=1)
    if close:
        return f"Did you mean '{by_key[close[0]]}'?"
    return f"The choices are {listing(known, most=20)}."
