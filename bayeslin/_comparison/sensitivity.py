"""What the prior does: the data that it expects, and how much of the posterior it decides."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslin._comparison import summaries
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats, Indices, blocks
from bayeslin._core.errors import BayeslinError, listing
from bayeslin._core.parameters import VARYING
from bayeslin._likelihoods.linear import LinearLikelihood

# ArviZ's own.
THRESHOLD = 0.05
CONFLICT, DECIDES = "conflict", "prior decides"
LEAST_DRAWS = 100
MOST_TERMS = 200
# Draws x rows x terms.
_MOST_WORK = 20_000_000_000


def _linear(record: Record) -> LinearLikelihood:
    if not isinstance(sampled := record.sampled, LinearLikelihood):
        raise BayeslinError(f"This is for models with a linear predictor, not {record.name}.")
    return sampled


def table(record: Record, places: Indices | None = None) -> pd.DataFrame:
    """For the table's rows, or some of them, and any sigma."""
    from arviz_stats import psense

    likelihood, draws, shape = _linear(record), record.draws, record.sampling.shape
    if np.prod(shape) < LEAST_DRAWS:
        raise BayeslinError(f"Sensitivity needs at least {LEAST_DRAWS} draws. Take more draws.")
    values, names = likelihood.identified(likelihood.column(draws)), likelihood.row_names()
    if places is not None:
        values, names = values[:, places], names[places]
    if draws.sigma is not None:
        name = "(sigma)" if "sigma" in likelihood.problem.terms else "sigma"
        values, names = np.column_stack([values, draws.sigma]), names.insert(len(names), name)
    varying = np.ptp(values, axis=0) > 0
    posterior = values[:, varying].reshape(*shape, -1)
    found = pd.DataFrame(0.0, names, ["prior", "likelihood"])
    totals = {
        "prior": _log_prior(likelihood, draws),
        "likelihood": _log_likelihood(likelihood, draws),
    }
    for group, total in totals.items():
        if np.ptp(total):
            groups = {
                "posterior": xr.Dataset({"w": (("chain", "draw", "term"), posterior)}),
                f"log_{group}": xr.Dataset({"total": (("chain", "draw"), total.reshape(shape))}),
            }
            # ArviZ calls xarray by names that xarray has deprecated.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                by_term = psense(xr.DataTree.from_dict(groups), group=group)["w"]
            found.loc[varying, group] = by_term.to_numpy()
    by_prior, by_rows = (found[group] >= THRESHOLD for group in totals)
    return found.assign(
        diagnosis=np.select([by_prior & by_rows, by_prior], [CONFLICT, DECIDES], "")
    )


def of_leading_terms(record: Record) -> pd.DataFrame | None:
    """For a report; None if there is no prior to scale, or it would take minutes."""
    likelihood, draws = record.sampled, int(np.prod(record.sampling.shape))
    if record.sensitivity is None and isinstance(likelihood, LinearLikelihood):
        has_prior = likelihood.is_penalised or likelihood.joint_prior.noise._is_proper
        work = draws * record.problem.X.size if likelihood.reads_every_row else 0
        if has_prior and draws >= LEAST_DRAWS and work <= _MOST_WORK:
            weights = summaries.importance(record)
            weights[: likelihood.joint_prior.intercepts] = np.inf
            record.sensitivity = table(record, summaries.leading(weights, MOST_TERMS))
    return record.sensitivity


def _log_prior(likelihood: LinearLikelihood, draws: Any) -> Floats:
    """Of a hierarchy, only the top is the analyst's choice (Kallioinen and others, 2024)."""
    parts = likelihood.log_prior(draws)
    if "tau" in parts:
        return np.asarray(parts["tau"])
    return np.asarray(sum(each.reshape(len(draws.coef), -1).sum(axis=1) for each in parts.values()))


def _log_likelihood(likelihood: LinearLikelihood, draws: Any) -> Floats:
    """Up to a constant, from the summary of the rows."""
    posterior, sigma = likelihood.posterior, likelihood.sigma_in(draws)
    coef = posterior.from_user(draws)
    parts = blocks(len(coef), posterior.rows.height, cells=1 << 21)
    loss = np.concatenate([posterior.loss(coef[part]) for part in parts])
    return np.asarray(-loss / sigma**2 - likelihood.problem.count * np.log(sigma))


def has_proper_prior(record: Record) -> bool:
    return isinstance(record.likelihood, LinearLikelihood) and not _improper_part(record)


def _improper_part(record: Record) -> str:
    """What keeps the prior from being a distribution; empty if nothing does."""
    likelihood = _linear(record)
    prior, problem = likelihood.joint_prior, likelihood.problem
    names = [problem.intercept_name] * prior.intercepts + list(problem.named())
    flat = [name for name, is_flat in zip(names, prior.flat, strict=True) if is_flat]
    if likelihood.sigma is None and not prior.noise._is_proper:
        flat.append("sigma")
    return listing(flat, 4)


def prior_replicates(record: Record, rows: Indices, size: int) -> Floats:
    """Responses for those rows by draw and row, from the PyMC model's own prior."""
    import pymc as pm

    from bayeslin._bayes.log_density import INTERPRETED

    if flat := _improper_part(record):
        raise BayeslinError(
            f"The prior is flat for {flat}, so nothing can be drawn from it. State a prior for "
            "every term, the intercept and sigma, with bl.GLM."
        )
    likelihood, rng = _linear(record), np.random.default_rng([record.sampling.seed, 2])
    variables = likelihood.model().free_RVs
    drawn = pm.draw(variables, size, random_seed=rng, mode=INTERPRETED)
    free = {rv.name.removeprefix(VARYING): each for rv, each in zip(variables, drawn, strict=True)}
    return likelihood.replicate(rows, likelihood.from_free_values(free), rng)
