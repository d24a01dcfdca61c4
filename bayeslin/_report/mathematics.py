"""Each model's objective and prior in LaTeX."""

from typing import Any

from bayeslin._core.errors import rounded
from bayeslin._likelihoods.base import Likelihood
from bayeslin._priors.stated import sigma_words


def formulas(likelihood: Likelihood[Any]) -> dict[str, str]:
    objective, distribution = likelihood.formulas()
    sigma = sigma_words(r"\sigma" if likelihood.has_sigma else "")
    return {
        "The estimate minimises": objective,
        "The likelihood is": distribution,
        "The matching prior is": likelihood.prior.latex.format(**sigma),
    }


def remarks(likelihood: Likelihood[Any]) -> str:
    penalty, parts = likelihood.problem.penalty, []
    if penalty.l1 and penalty.l2:
        parts.append(f"Here λ₁ = {rounded(penalty.l1)} and λ₂ = {rounded(penalty.l2)}.")
    elif penalty.lam:
        parts.append(f"Here λ = {rounded(penalty.lam)}.")
    if likelihood.problem.standardize and penalty.lam:
        parts.append(
            "The penalty applies to columns scaled to unit sd; tables keep the original units."
        )
    return " ".join([*parts, *likelihood.remarks()])
