"""Choose among the ways in which a wrong answer may have come about."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayeslin._core.errors import BayeslinError
from bayeslin._model.routes import Routes

# A suspicion must leave at most this share of the answer's gap, and at most this gap itself.
SHARE_LEFT, MOST_LEFT = 0.05, 2e-3


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    explanation: str
    implied_lam: float | None = None


@dataclass(frozen=True, eq=False)
class Suspicion:
    """One way in which the answer may have come about, which has been settled by fitting it."""

    diagnosis: Diagnosis
    # The gap from the answer to what that way gives.
    gap_left: float
    # How much it assumes. Of those that fit about equally well, the least is named.
    cost: float = 0
    # The causes that it names, and a sentence for when it fits but another is named first.
    causes: tuple[str, ...] = ()
    as_well: str = ""

    @classmethod
    def of(cls, gap_left: float, cause: str, words: str, lam: float | None = None) -> Self:
        as_well = f"It fits '{cause}' as well: {words}"
        return cls(Diagnosis(cause, words, lam), gap_left, 0, (cause,), as_well)


def plausible(suspicions: Iterable[Suspicion], most_left: float) -> list[Suspicion]:
    """Of the suspicions that leave about as little as any, return those that assume the least."""
    fitting = [each for each in suspicions if each.gap_left <= most_left]
    least = min((each.gap_left for each in fitting), default=0)
    close = [each for each in fitting if each.gap_left <= 3 * least + 1e-6]
    cheapest = min((each.cost for each in close), default=0)
    return [each for each in close if each.cost == cheapest]


def named(suspicions: Sequence[Suspicion]) -> Diagnosis | None:
    """Return the first one's diagnosis, with a sentence on each other cause that fits as well."""
    if not suspicions:
        return None
    best, *others = suspicions
    sentences, said = [best.diagnosis.explanation], {*best.causes, "unknown", "other-penalty"}
    for other in others:
        if (cause := other.diagnosis.cause) not in said:
            said.add(cause)
            sentences.append(other.as_well)
    return replace(best.diagnosis, explanation=" ".join(sentences))


def gap_to_estimate(routes: Routes[Any], gap_to: Callable[[Any], float]) -> float:
    """Return the answer's gap to an altered model's estimate, or 1 if that model has none."""
    with suppress(BayeslinError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        return gap_to(routes.solve().estimate)
    return 1.0
