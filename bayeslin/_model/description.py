"""Describe a prior for the user, in words and at a given value of sigma."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslin._core.errors import listing, rounded
from bayeslin._core.problem import Problem


@dataclass(frozen=True)
class PriorWords:
    """How a report speaks of one kind of prior.

    `phrase` and `latex` are formats. They are filled with the penalty's `l1` and `l2`, and with
    `sigma`, `variance` and `over_variance`, which a model without a dispersion leaves at 1.
    """

    name: str
    phrase: str
    latex: str
    # The penalty's short name, the penalty in LaTeX, and what the prior does.
    label: str = ""
    penalty_latex: str = ""
    reading: str = ""


FLAT = PriorWords("flat", "a flat prior, which favours no value over another", r"p(w) \propto 1")
# The words for the prior that matches a penalty, keyed by whether it has an L1 and an L2 part.
MATCHING = {
    (False, False): FLAT,
    (False, True): PriorWords(
        "normal",
        "Normal(0, sd = {sigma} / sqrt({l2}) = {scale}) on {each}",
        r"w_j \sim \mathrm{{Normal}}(0, {sigma} / \sqrt{{\lambda}})",
        "L2",
        r" + \frac{\lambda}{2} \sum_j w_j^2",
        "It expects small coefficients and shrinks all of them.",
    ),
    (True, False): PriorWords(
        "laplace",
        "Laplace(0, scale = {variance} / {l1} = {scale}) on {each}",
        r"w_j \sim \mathrm{{Laplace}}(0, {variance} / \lambda)",
        "L1",
        r" + \lambda \sum_j |w_j|",
        "Its sharp peak at zero is what lets the mode be exactly zero.",
    ),
    (True, True): PriorWords(
        "elastic-net",
        "a density proportional to exp(-({l1} |w| + {l2} w^2 / 2){over_variance}) on {each}",
        r"p(w_j) \propto \exp(-(\lambda_1 |w_j| + \lambda_2 w_j^2 / 2){over_variance})",
        "L1 and L2",
        r" + \lambda_1 \sum_j |w_j| + \frac{\lambda_2}{2} \sum_j w_j^2",
        "It has the Laplace's peak at zero and the Normal's thin tails.",
    ),
}
# The words for priors that the user stated term by term.
BY_TERM = PriorWords(
    "stated",
    "",
    r"\mathrm{{Normal}}(c_j, t_j) \to \lambda_{{2j}} = {variance} / t_j^2, \quad "
    r"\mathrm{{Laplace}}(c_j, b_j) \to \lambda_{{1j}} = {variance} / b_j",
    penalty_latex=(
        r" + \sum_j \lambda_{1j} |w_j - c_j| + \sum_j \frac{\lambda_{2j}}{2} (w_j - c_j)^2"
    ),
)


@dataclass(frozen=True)
class Prior:
    """The prior under which the estimate is the MAP. It prints as a phrase.

    Attributes
    ----------
    family : str
        "flat", "normal", "laplace", "elastic-net" or "wishart"; for a `GLM`, "stated".
    scale : float or None
        The Normal's sd or the Laplace's scale at `sigma`; None for the other families.
    l1, l2 : float or None
        The penalty's two strengths, divided as any relative weights are. None if stated:
        `Comparison.penalty` has them by term.
    sigma : float or None
        The noise sd behind `scale`: the given one, else its posterior median. None for
        classifiers, which have none.
    sigma_known, standardized : bool
        Whether sigma was given, and whether the prior is on coefficients of unit-sd columns.
    by_term : str
        In words, the stated priors or the penalty's factors; empty if there are neither.
    """

    family: str
    scale: float | None
    l1: float | None
    l2: float | None
    sigma: float | None
    sigma_known: bool
    standardized: bool
    by_term: str = ""
    text: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.text


def describe_prior(problem: Problem, family: Any, words: PriorWords, scalar: float | None) -> Prior:
    """Return the description of the prior that the user is shown, with its scale and text.

    `words` has the phrases for this kind of prior. `scalar` is the value of the family's own
    parameter, such as sigma, at which the prior's scale is quoted.
    """
    name, is_known = family.scalar, family.scalar in problem.known_scalars
    settings = ({name: scalar}.get("sigma"), is_known, problem.standardize)
    if problem.stated:
        phrase = problem.stated.phrase(problem, name)
        return Prior(words.name, None, None, None, *settings, phrase, phrase)
    lam = problem.penalty.lam / problem.weight_unit if words.label else 0.0
    penalty, each = replace(problem.penalty, lam=lam), "each coefficient"
    dispersion = scalar**family.dispersion_power if scalar else 1.0
    scale = lam and {"normal": (dispersion / lam) ** 0.5, "laplace": dispersion / lam}.get(
        words.name
    )
    if problem.standardize:
        each += " of a standardised column"
    if scalar:
        each += (
            f", at {name} = {rounded(scalar)} ({'given' if is_known else 'its posterior median'})"
        )
    text = words.phrase.format(
        l1=rounded(penalty.l1),
        l2=rounded(penalty.l2),
        scale=rounded(scale or 0),
        each=each,
        of_columns=" of the standardised columns" if problem.standardize else "",
        **dispersion_words(name, family.dispersion_power),
    )
    if by_term := factor_words(problem) if lam else "":
        text += f", but with {by_term}"
    return Prior(words.name, scale or None, penalty.l1, penalty.l2, *settings, by_term, text)


def factor_words(problem: Problem) -> str:
    """Say which terms have a penalty factor other than 1; empty if none has.

    A penalty factor multiplies lam for one term, and 0 leaves that term unpenalised.
    """
    factors, parts = problem.kept_factors, []
    others = np.unique(factors[(factors != 1) & (factors > 0)])
    if not factors.all():
        parts.append(f"no penalty on {listing(problem.named(factors == 0), 5)}")
    if len(others) > 3:
        ends = f"{rounded(others[0], 3)} to {rounded(others[-1], 3)}"
        parts.append(f"the penalty multiplied by factors from {ends}")
    else:
        for factor in others:
            names = listing(problem.named(factors == factor), 5)
            parts.append(f"{rounded(factor, 3)} times the penalty on {names}")
    return " and ".join(parts)


def dispersion_words(symbol: str, power: float) -> dict[str, str]:
    """Return the text, such as "sigma" and "sigma^2", that fills the formulas of a prior.

    The dispersion is the scalar `symbol` to that power. A power of 0 means that there is none.
    """
    if not power:
        return {"sigma": "1", "variance": "1", "over_variance": ""}
    root, variance = (symbol if k == 1 else f"{symbol}^{k:g}" for k in (power / 2, power))
    return {"sigma": root, "variance": variance, "over_variance": f" / {variance}"}
