"""Check that a figure suits a model, and find the terms that it should show."""

from collections.abc import Sequence
from typing import Any

from bayeslin._comparison import summaries
from bayeslin._comparison.record import Record
from bayeslin._comparison.result import Comparison
from bayeslin._core.errors import BayeslinError, count, suggestion
from bayeslin._core.registry import MODELS, estimator_class


def record_of(comparison: Any, figure: str = "", terms: int = 0) -> Record:
    """Return a comparison's record, or raise an error if the figure does not suit its model.

    `figure` names a figure that only some families have, and `terms` is the fewest terms that it
    needs.
    """
    if not isinstance(comparison, Comparison):
        raise BayeslinError(f"Give one result of bl.compare, not a {type(comparison).__name__}.")
    record = comparison._record
    if figure and figure not in record.family.figures:
        kinds = (estimator_class(name)._family for name in MODELS)
        nouns = dict.fromkeys(kind.noun for kind in kinds if figure in kind.figures)
        if record.family.noun in nouns:
            raise BayeslinError("This figure is for two classes, not for successes out of trials.")
        raise BayeslinError(f"This figure is for {' and '.join(nouns)}, not {record.name}.")
    if record.problem.width < terms:
        raise BayeslinError(f"This figure needs a model with at least {count(terms, 'term')}.")
    return record


def places(record: Record, terms: Sequence[str] | str | None, most: int) -> list[int]:
    """Return the positions in the table of the named terms, or by default of up to `most` terms."""
    if terms is None:
        return summaries.terms_to_show(record, most).tolist()
    names = zip(record.layout.row_names(), record.layout.spreads(), strict=True)
    known = {name: place for place, (name, spread) in enumerate(names) if spread}
    return places_among(known, terms)


def places_among(known: dict[str, int], terms: Sequence[str] | str) -> list[int]:
    """Return the named terms' positions, or raise an error that suggests a close name."""
    terms = [terms] if isinstance(terms, str) else list(dict.fromkeys(terms))
    if not terms:
        raise BayeslinError("Name at least one term, or leave terms out.")
    for term in terms:
        if term not in known:
            raise BayeslinError(f"There is no term '{term}'. {suggestion(str(term), list(known))}")
    return [known[term] for term in terms]


def pair(record: Record, terms: Sequence[str] | None, default: list[int]) -> list[int]:
    """Return the positions in the table of exactly two terms: those named, or else `default`."""
    chosen = default if terms is None else places(record, terms, 2)
    if len(chosen) != 2:
        raise BayeslinError(f"This figure takes two terms, not {len(chosen)}.")
    return chosen
