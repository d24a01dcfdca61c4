"""Each model's objective and prior in LaTeX."""

from dataclasses import replace
from typing import Any

from bayeslin._core.errors import rounded
from bayeslin._model.description import dispersion_words, factor_words
from bayeslin._model.routes import Routes


def formulas(routes: Routes[Any]) -> dict[str, str]:
    """Return the LaTeX for the objective, likelihood and prior, keyed by their opening words."""
    objective, distribution = routes.formulas()
    sigma = dispersion_words(
        routes.family.scalar.replace("sigma", r"\sigma"), routes.family.dispersion_power
    )
    heading = "Each prior's penalty is" if routes.lam is None else "The matching prior is"
    return {
        "The estimate minimises": objective,
        "The likelihood is": distribution,
        heading: routes.prior_words.latex.format(**sigma),
    }


def remarks(routes: Routes[Any]) -> str:
    """Return the paragraph under the formulas, which gives the values of their symbols."""
    problem, parts = routes.problem, []
    penalty = replace(problem.penalty, lam=problem.penalty.lam / problem.weight_unit)
    if penalty.l1 and penalty.l2:
        parts.append(f"Here λ₁ = {rounded(penalty.l1)} and λ₂ = {rounded(penalty.l2)}.")
    elif penalty.lam:
        parts.append(f"Here λ = {rounded(penalty.lam)}.")
    if problem.has_relative_weights:
        divided = "The weights and lam are" if penalty.lam else "The weights are"
        parts.append(f"{divided} divided by {rounded(problem.weight_unit)}.")
    if penalty.lam and (factors := factor_words(routes.problem)):
        parts.append(f"Each term's is multiplied by its factor: there is {factors}.")
    if routes.problem.standardize and routes.is_penalised:
        parts.append(
            "The penalty applies to columns scaled to unit sd; tables keep the original units."
        )
    return " ".join([*parts, *routes.remarks()])
