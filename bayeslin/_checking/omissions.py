"""Answers that leave out, or mistake, what comes with the rows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Problem
from bayeslin._likelihoods.base import Likelihood


def omission(likelihood: Likelihood[Any], is_the_answer: Callable[[Any], bool]) -> str:
    """Words for the first such slip whose estimate is the answer; empty if there is none."""
    for problem, words in _slips(likelihood.problem):
        with suppress(BayeslinError, np.linalg.LinAlgError), np.errstate(all="ignore"):
            if is_the_answer(type(likelihood)(problem).solve().estimate):
                return words
    return ""


def _slips(problem: Problem) -> Iterator[tuple[Problem, str]]:
    if problem.weights is not None:
        unweighted = replace(problem, weights=None, weight_unit=1.0)
        words = "It is the fit without the weights."
        yield unweighted, f"{words} Multiply each row's loss by its weight."
        if problem.penalty.lam:  # As a library that averages the loss would leave them out.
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
