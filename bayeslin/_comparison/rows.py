"""How each fitted row fares when it is left out: the accuracy, and the rows that stand out."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayeslin._comparison import leave_one_out, scoring
from bayeslin._comparison.record import Record
from bayeslin._core.arrays import Floats

# A class that a model gives less than this is a surprise.
_SURPRISING = 0.01
# A row that uses this much of a parameter, and four times the average, has its own say in the fit.
_LEVERAGE = 0.5
_MOST_UNRELIABLE = 0.1


def has_enough_draws(record: Record) -> bool:
    return record.sampling.chains * record.sampling.draws >= leave_one_out.LEAST_DRAWS


def unreliable(record: Record) -> int:
    """How many rows' predictions could not be freed of their own influence."""
    return int(leave_one_out.pointwise(record).unreliable.sum())


def accuracy(record: Record) -> pd.Series | None:
    """None if it would be closer to the fit to the rows themselves than to an honest figure."""
    found, problem = leave_one_out.pointwise(record), record.problem
    if found.unreliable.mean() > _MOST_UNRELIABLE:
        return None
    expected = problem.design.totals(found.expected)
    weights = leave_one_out.score_weights(problem)
    return pd.Series(
        scoring.measures(record, problem.design, problem.y, expected, found.elpd, weights)
    )


def residuals(record: Record) -> Floats:
    expected = leave_one_out.pointwise(record).expected
    return np.asarray(record.family.scaled_residuals(record.problem, expected, record.prior.sigma))


def outlier_limit(record: Record) -> float:
    """What the largest of this many Normal residuals passes one time in twenty."""
    return float(-ndtri(0.025 / record.problem.rows))


def unusual(record: Record) -> pd.DataFrame:
    """By the row's label, the worst predicted first."""
    found, problem = leave_one_out.pointwise(record), record.problem
    used = found.in_sample - found.elpd
    # A high Pareto k is a false alarm where the refit shows that the row changes little.
    influential = found.unreliable | (found.influential & (used > 0.05))
    influential |= used > max(_LEVERAGE, 4 * used.mean())
    if problem.classes:
        outlying = np.exp(found.elpd) < _SURPRISING
        shown = {
            "class": np.array(problem.classes)[problem.labels],
            "its probability": np.exp(found.elpd),
        }
    else:
        # A row far out in the columns has a wide prediction, which its density allows for.
        limit = outlier_limit(record)
        outlying = (np.abs(residuals(record)) > limit) & (
            np.median(found.elpd) - found.elpd > limit**2 / 4
        )
        shown = {"observed": problem.y, "predicted": problem.design.totals(found.expected)}
    flags = {"outlier": outlying, "influential": influential, "place": np.arange(problem.rows)}
    table = pd.DataFrame(shown | flags, record.source.rows.to_flat_index().rename("row"))
    order = np.argsort(found.elpd)
    return table.iloc[order[(outlying | influential)[order]]]
