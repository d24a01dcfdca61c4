"""The `translate` command: a library's penalty as a prior, or a prior as each library's penalty."""

import json
from typing import Any

import click

from bayeslin._cli.main import LIBRARIES
from bayeslin._core import limits
from bayeslin._core.errors import BayeslinError
from bayeslin._core.problem import Penalty
from bayeslin._estimators.conventions import convention, estimator_for

_SHARES = {"ridge": 0.0, "lasso": 1.0, "elastic-net": 0.5, "logistic": 0.0}


def translate(source: str, model: str | None, as_json: bool, **numbers: Any) -> None:
    for name in ("scale", "sigma", "y_sd"):
        if numbers[name] is not None and not limits.is_number(numbers[name], 1e-60, 1e60):
            raise BayeslinError(f"{_flag(name)} must be a positive number, not {numbers[name]}.")
    logistic = model == "logistic"
    if logistic and numbers["sigma"]:
        raise BayeslinError("Logistic regression has no sigma. Leave out --sigma.")
    if source in LIBRARIES:
        penalty = _from_library(source, model, numbers)
    else:
        penalty = _from_prior(source, logistic, numbers)
    words, code = _prior(penalty, logistic, numbers["sigma"])
    libraries = {name: _call(name, penalty, logistic, numbers) for name in LIBRARIES}
    estimator = estimator_for(penalty, logistic)
    shown = {key: getattr(estimator, key) for key in ("lam", "l1_ratio") if hasattr(estimator, key)}
    ours = f"bl.{type(estimator).__name__}({', '.join(f'{k}={v:.6g}' for k, v in shown.items())})"
    if as_json:
        found: dict[str, Any] = {
            "format": 1,
            "lam": penalty.lam,
            "l1": penalty.l1,
            "l2": penalty.l2,
        }
        found |= {"prior": words, "pymc": code, "bayeslin": ours, "libraries": libraries}
        click.echo(json.dumps(found, indent=1))
        return
    lines = {"Prior": words, "PyMC": code, "bayeslin": ours}
    for name, text in lines.items():
        click.echo(f"{name:12} {text}")
    for name, entry in libraries.items():
        click.echo(f"{name:12} {entry['call'] or 'needs ' + entry['needs']}")
        if entry["call"] and entry["caveat"]:
            click.echo(f"{'':12} {entry['caveat']}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _lacking(library: str, logistic: bool, share: float, numbers: dict[str, Any]) -> str:
    rule = convention(library, logistic, share)
    needed = ["rows"] * rule.per_row + ["y_sd"] * rule.scales_response
    return " and ".join(_flag(name) for name in needed if numbers[name] is None)


def _from_library(library: str, model: str | None, numbers: dict[str, Any]) -> Penalty:
    strength, inverse, share = (numbers[k] for k in ("strength", "inverse_strength", "l1_ratio"))
    if model is None:
        raise BayeslinError("Give --model: ridge, lasso, elastic-net or logistic.")
    if inverse is not None:
        if (library, model) != ("sklearn", "logistic") or strength is not None or not inverse > 0:
            raise BayeslinError("--C is a positive number, for sklearn's logistic model alone.")
        strength = 1 / inverse
    if not limits.is_number(strength, 0, 1e60):
        raise BayeslinError(f"--strength must be a number, 0 or more, not {strength}.")
    if share is None:
        # glmnet and statsmodels default to the lasso.
        share = 1.0 if model == "logistic" and library != "sklearn" else _SHARES[model]
    if not limits.is_number(share, 0, 1) or (
        model in ("ridge", "lasso") and share != _SHARES[model]
    ):
        raise BayeslinError("--l1-ratio runs from 0 to 1, and is for elastic-net and logistic.")
    logistic = model == "logistic"
    # Unlike Ridge, ElasticNet(l1_ratio=0) uses the mean loss, as it does at any other share.
    like = share or 0.5 * (model == "elastic-net")
    if lacking := _lacking(library, logistic, like, numbers):
        raise BayeslinError(f"{library} scales this penalty by the data. Give {lacking}.")
    return convention(library, logistic, like).penalty(
        strength, share, numbers["rows"], numbers["y_sd"]
    )


def _from_prior(family: str, logistic: bool, numbers: dict[str, Any]) -> Penalty:
    scale, sigma = numbers["scale"], 1.0 if logistic else numbers["sigma"]
    if scale is None:
        raise BayeslinError("Give the prior's width with --scale.")
    if sigma is None:
        raise BayeslinError(
            "A regression's penalty is the prior's strength times sigma^2. Give the noise sd with "
            "--sigma, or use --model logistic."
        )
    return Penalty((sigma / scale) ** 2) if family == "normal" else Penalty(sigma**2 / scale, 1.0)


def _prior(penalty: Penalty, logistic: bool, sigma: float | None) -> tuple[str, str]:
    """In words, and as a line of PyMC."""
    sigma = 1.0 if logistic else sigma
    l1, l2 = penalty.l1, penalty.l2
    if sigma is None:
        sd, scale, over = f"sigma / {l2**0.5:.6g}", f"sigma**2 / {l1:.6g}", " / sigma**2"
    else:
        sd, scale = f"{sigma / (l2 or 1) ** 0.5:.6g}", f"{sigma**2 / (l1 or 1):.6g}"
        over = f" / {sigma**2:.6g}" * (not logistic)
    mixed = f"-({l1:.6g} * abs(w) + {l2 / 2:.6g} * w**2){over}"
    words, code = {
        "flat": ("is free, under a flat prior", 'pm.Flat("w", shape=p)'),
        "normal": (f"is Normal with mean 0 and sd {sd}", f'pm.Normal("w", 0, {sd}, shape=p)'),
        "laplace": (
            f"is Laplace with mean 0 and scale {scale}",
            f'pm.Laplace("w", 0, {scale}, shape=p)',
        ),
        "mixed": (
            f"has a density proportional to exp({mixed})",
            f'pm.Flat("w", shape=p); pm.Potential("prior", {mixed})',
        ),
    }[penalty.kind]
    words = f"Each coefficient {words}"
    if sigma is None and penalty.lam:
        words += ", where sigma is the noise sd"
        code += "  # for a fixed sigma" * (penalty.kind == "mixed")
    return f"{words}.", f"w = {code}"


def _call(
    library: str, penalty: Penalty, logistic: bool, numbers: dict[str, Any]
) -> dict[str, Any]:
    rule = convention(library, logistic, penalty.l1_ratio)
    if lacking := _lacking(library, logistic, penalty.l1_ratio, numbers):
        return {"call": None, "needs": lacking}
    strength, share = rule.arguments(penalty, numbers["rows"], numbers["y_sd"])
    call = rule.call.format(strength=f"{strength:.6g}", share=f"{share:.6g}")
    return {"call": call, "strength": strength, "l1_ratio": share, "caveat": rule.caveat}
