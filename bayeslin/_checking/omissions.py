"""Diagnose answers that omit or misuse the rows' weights, offset or trials."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from bayeslin._checking.diagnosis import (
    MAX_RESIDUAL_GAP,
    MAX_RESIDUAL_SHARE,
    Diagnosis,
    Hypothesis,
    combined_diagnosis,
    gap_to_estimate,
    plausible,
)
from bayeslin._core.problem import Problem
from bayeslin._model.routes import Routes


def omission(routes: Routes[Any], gap_to: Callable[[Any], float], gap: float) -> Diagnosis | None:
    """Return a diagnosis if mishandled weights, offset or trials gave a user's wrong coefficients.

    The model is refitted with each such mistake, and one is named if its fit is far closer to them
    than the true mode is. Otherwise return None. `gap_to` gives their largest scaled difference
    from any estimate, and `gap` is that from the mode.
    """
    hypotheses = (
        Hypothesis.of(gap_to_estimate(routes.on(problem), gap_to), "unknown", words)
        for problem, words in _altered_problems(routes.problem)
    )
    return combined_diagnosis(
        plausible(hypotheses, min(MAX_RESIDUAL_GAP, MAX_RESIDUAL_SHARE * gap))
    )


def _altered_problems(problem: Problem) -> Iterator[tuple[Problem, str]]:
    """Yield the problem as each misuse of its weights, offset or trials would change it.

    Each comes with the explanation to give if its fit matches a user's wrong coefficients.
    """
    if problem.weights is not None:
        unweighted = replace(problem, weights=None, weight_unit=1.0)
        words = "It is the fit without the weights."
        yield unweighted, f"{words} Multiply each row's loss by its weight."
        if problem.penalty.lam:  # If the loss is averaged, dropping weights changes lam too.
            lam = problem.penalty.lam * unweighted.count / problem.total_weight
            yield unweighted.at(lam), f"{words} Give them to the library's fit."
        words = "It weights the rows by the squares of their weights. Scale rows by their roots."
        yield replace(problem, weights=problem.weights**2), words
    if problem.class_weights is not None:
        yield replace(problem, class_weights=None), "It is the fit without class_weight."
    if problem.offset is not None:
        words = "It is the fit without the offset. Add that to each row's linear predictor."
        yield replace(problem, offset=None), words
    if problem.trials is not None:
        shares = 1 / problem.trials if problem.weights is None else problem.weights / problem.trials
        words = "It fits the proportions as if each had one trial. Weight each by its trials."
        yield replace(problem, weights=shares), words
