"""Choose the best of several hypotheses about how a wrong answer came about."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayeslin._core.errors import BayeslinError
from bayeslin._model.routes import Routes

# To explain an answer, a hypothesis must leave at most this share of the answer's gap to the mode,
# and at most this gap in all.
MAX_RESIDUAL_SHARE, MAX_RESIDUAL_GAP = 0.05, 2e-3


@dataclass(frozen=True)
class Diagnosis:
    """Why an answer is wrong: a code, an explanation, and any lam at which it would be right."""

    cause: str
    explanation: str
    implied_lam: float | None = None


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A mistake that may have produced the answer, tested by refitting the model with it."""

    diagnosis: Diagnosis
    # The gap from the answer to the fit that this mistake gives.
    residual_gap: float
    # How much it assumes. Among hypotheses that fit about equally well, the lowest cost wins.
    cost: float = 0
    # The causes that it names, and the sentence to add if it fits but another is reported first.
    causes: tuple[str, ...] = ()
    as_well: str = ""

    @classmethod
    def of(cls, residual_gap: float, cause: str, words: str, lam: float | None = None) -> Self:
        """Return the hypothesis that one mistake, `cause`, produced a user's wrong coefficients.

        `residual_gap` is the scaled distance from those coefficients to a refit with that mistake,
        so a small one supports it. `words` explain the mistake, and `lam` is the refit's penalty.
        """
        as_well = f"It fits '{cause}' as well: {words}"
        return cls(Diagnosis(cause, words, lam), residual_gap, 0, (cause,), as_well)


def plausible(hypotheses: Iterable[Hypothesis], max_residual_gap: float) -> list[Hypothesis]:
    """Return the simplest of the mistakes that best reproduce a user's wrong coefficients.

    A hypothesis's `residual_gap` is the scaled distance from those coefficients to a refit with its
    mistake, and its `cost` is how much it assumes. Any that leaves more than `max_residual_gap` is
    dropped first, so the list may be empty.
    """
    fitting = [each for each in hypotheses if each.residual_gap <= max_residual_gap]
    least = min((each.residual_gap for each in fitting), default=0)
    close = [each for each in fitting if each.residual_gap <= 3 * least + 1e-6]
    cheapest = min((each.cost for each in close), default=0)
    return [each for each in close if each.cost == cheapest]


def combined_diagnosis(hypotheses: Sequence[Hypothesis]) -> Diagnosis | None:
    """Return the first hypothesis's diagnosis, with a sentence on each other cause that fits.

    Return None if there are no hypotheses. Each hypothesis is a mistake that would reproduce a
    user's wrong coefficients, the best first.
    """
    if not hypotheses:
        return None
    best, *others = hypotheses
    sentences, mentioned = [best.diagnosis.explanation], {*best.causes, "unknown", "other-penalty"}
    for other in others:
        if (cause := other.diagnosis.cause) not in mentioned:
            mentioned.add(cause)
            sentences.append(other.as_well)
    return replace(best.diagnosis, explanation=" ".join(sentences))


def gap_to_estimate(routes: Routes[Any], gap_to: Callable[[Any], float]) -> float:
    """Fit a model altered by some mistake, and return how far a user's coefficients are from it.

    `gap_to` measures that scaled distance, given an estimate. Return 1 if the model has none.
    """
    with suppress(BayeslinError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        return gap_to(routes.solve().estimate)
    return 1.0
