"""Each model's objective and prior in LaTeX."""

from bayeslin._core.errors import rounded
from bayeslin._core.problem import Problem

_SIZE, _SQUARE = r"\sum_j |w_j|", r"\sum_j w_j^2"
_PENALTIES = {
    "flat": "",
    "normal": r" + \frac{\lambda}{2} " + _SQUARE,
    "laplace": r" + \lambda " + _SIZE,
    "mixed": rf" + \lambda_1 {_SIZE} + \frac{{\lambda_2}}{{2}} {_SQUARE}",
}
_FLAT = r"p(w) \propto 1"
_MIXED = r"\lambda_1 |w_j| + \lambda_2 w_j^2 / 2"
_PRIORS = {
    "gaussian": {
        "flat": _FLAT,
        "normal": r"w_j \sim \mathrm{Normal}(0, \sigma / \sqrt{\lambda})",
        "laplace": r"w_j \sim \mathrm{Laplace}(0, \sigma^2 / \lambda)",
        "mixed": rf"p(w_j) \propto \exp(-({_MIXED}) / \sigma^2)",
    },
    "bernoulli": {
        "flat": _FLAT,
        "normal": r"w_j \sim \mathrm{Normal}(0, 1 / \sqrt{\lambda})",
        "laplace": r"w_j \sim \mathrm{Laplace}(0, 1 / \lambda)",
        "mixed": rf"p(w_j) \propto \exp(-({_MIXED}))",
    },
    "discriminant": {
        "flat": r"p(P) \propto 1",
        "normal": r"p(P) \propto \exp(-\lambda \, \mathrm{tr}(P) / 2)",
    },
}


def formulas(problem: Problem) -> dict[str, str]:
    kind, mean = problem.penalty.kind, "b + " * problem.fit_intercept + r"x_i \cdot w"
    scatter = "S_w" if kind == "flat" else r"(S_w + \lambda I)"
    objective, likelihood = {
        "gaussian": (
            r"\frac{1}{2} \sum_i (y_i - m_i)^2" + _PENALTIES[kind],
            rf"y_i \sim \mathrm{{Normal}}(m_i, \sigma), \quad m_i = {mean}",
        ),
        "bernoulli": (
            r"\sum_i (\log(1 + e^{m_i}) - y_i m_i)" + _PENALTIES[kind],
            rf"\mathrm{{logit}} \, P(y_i = 1) = m_i = {mean}",
        ),
        "discriminant": (
            rf"\frac{{v^T {scatter} v}}{{v^T S_b v}}",
            r"x_i \mid y_i = k \sim \mathrm{Normal}(\mu_k, P^{-1})",
        ),
    }[problem.likelihood]
    return {
        "The estimate minimises": objective,
        "The likelihood is": likelihood,
        "The matching prior is": _PRIORS[problem.likelihood][kind],
    }


def remarks(problem: Problem) -> str:
    penalty, parts = problem.penalty, []
    if penalty.kind == "mixed":
        parts.append(f"Here λ₁ = {rounded(penalty.l1)} and λ₂ = {rounded(penalty.l2)}.")
    elif penalty.lam:
        parts.append(f"Here λ = {rounded(penalty.lam)}.")
    if problem.standardize and penalty.lam:
        parts.append(
            "The penalty applies to columns scaled to unit sd; tables keep the original units."
        )
    unknown = "log σ has a flat prior too." if problem.sigma is None else f"σ is {problem.sigma:g}."
    intercept = "The intercept b has a flat prior. " * problem.fit_intercept
    parts.append(
        {
            "gaussian": intercept + unknown,
            "bernoulli": intercept,
            "discriminant": "The scatter is S_w within the classes and S_b between them, and P is "
            "the precision matrix that they share. The class means have flat priors.",
        }[problem.likelihood]
    )
    return " ".join(parts).strip()
