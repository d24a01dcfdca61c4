"""The posterior for each likelihood."""

from importlib import import_module
from typing import cast

from bayeslin._bayes.records import Posterior
from bayeslin._core.problem import Problem


def posterior_of(problem: Problem) -> Posterior:
    module = import_module(f"bayeslin._bayes.{problem.likelihood}")
    return cast(Posterior, module.posterior(problem))
