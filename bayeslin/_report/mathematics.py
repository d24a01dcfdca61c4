"""Each model's objective and prior in LaTeX."""

from dataclasses import replace
from typing import Any

from bayeslin._core.errors import rounded
from bayeslin._likelihoods.base import Likelihood
from bayeslin._priors.description import factor_words, sigma_words


def formulas(likelihood: Likelihood[Any]) -> dict[str, str]:
    objective, distribution = likelihood.formulas()
    sigma = sigma_words(r"\sigma" if likelihood.has_sigma else "")
    heading = "Each prior's penalty is" if likelihood.problem.stated else "The matching prior is"
    return {
        "The estimate minimises": objective,
        "The likelihood is": distribution,
        heading: likelihood.prior_words.latex.format(**sigma),
    }


def remarks(likelihood: Likelihood[Any]) -> str:
    problem, parts = likelihood.problem, []
    penalty = replace(problem.penalty, lam=problem.penalty.lam / problem.weight_unit)
    if penalty.l1 and penalty.l2:
        parts.append(f"Here λ₁ = {rounded(penalty.l1)} and λ₂ = {rounded(penalty.l2)}.")
    elif penalty.lam:
        parts.append(f"Here λ = {rounded(penalty.lam)}.")
    if problem.has_relative_weights:
        divided = "The weights and lam are" if penalty.lam else "The weights are"
        parts.append(f"{divided} divided by {rounded(problem.weight_unit)}.")
    if penalty.lam and (factors := factor_words(likelihood.problem)):
        parts.append(f"Each term's is multiplied by its factor: there is {factors}.")
    if likelihood.problem.standardize and likelihood.is_penalised:
        parts.append(
            "The penalty applies to columns scaled to unit sd; tables keep the original units."
        )
    return " ".join([*parts, *likelihood.remarks()])
