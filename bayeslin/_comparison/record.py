"""All that a comparison computed. Everything it shows is derived from this, and this is saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslin._comparison import diagnostics, trees
from bayeslin._comparison.certificate import Certificate
from bayeslin._comparison.diagnostics import Diagnostics
from bayeslin._comparison.inputs import Source
from bayeslin._comparison.verdict import Verdict, judge
from bayeslin._core.arrays import Floats, Mask, interval
from bayeslin._core.errors import Serious, by_severity
from bayeslin._core.problem import Problem
from bayeslin._estimators import cautions
from bayeslin._estimators.selection import Choice, Curve
from bayeslin._model.description import Prior
from bayeslin._model.layout import Agreement, TableLayout
from bayeslin._model.records import Mode, Sampling
from bayeslin._model.routes import Routes

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Stops:
    """The table's columns, and the typical sigma, with a row for each penalty."""

    lam: Floats
    estimate: Floats
    mean: Floats
    lower: Floats
    upper: Floats
    sigma: Floats
    # Whether the chains mixed poorly.
    rough: Floats


@dataclass(frozen=True)
class Slider:
    """A short path through a comparison's own penalty, and the held-out error around it."""

    stops: Stops
    curve: Curve


@dataclass(eq=False)
class Record:
    name: str
    # The estimator's arguments, those that JSON can hold.
    arguments: Mapping[str, str | float | None]
    routes: Routes[Any]
    source: Source
    choice: Choice
    estimate: Any
    mode: Mode[Any]
    tree: xr.DataTree
    sampling: Sampling
    prob: float
    certificate: Certificate | None
    # The check against the exact posterior: its z-score and its limit.
    exact: tuple[float, ...]
    # A fitted scikit-learn model's name, and its answer by row of the table.
    foreign_name: str
    foreign: Floats | None
    notes: tuple[str, ...]
    versions: Mapping[str, str]
    # These two are computed when a figure first needs them. The second is what `pm.find_MAP`
    # gives at its defaults, by row of the table.
    slider: Slider | None = None
    default_map: Floats | None = None
    # Kept once they have been needed, and not saved. The second is by the number of refits.
    sensitivity: pd.DataFrame | None = None
    leave_one_out: dict[int, Any] = field(default_factory=dict)

    def __getstate__(self) -> object:
        """A PyMC model cannot be pickled, and is built again when it is wanted."""
        return {name: value for name, value in vars(self).items() if name != "model"}

    @property
    def problem(self) -> Problem:
        return self.routes.problem

    @property
    def family(self) -> Any:
        return self.routes.family

    @property
    def layout(self) -> TableLayout[Any]:
        return self.routes.layout

    @cached_property
    def sampled(self) -> Routes[Any]:
        """The routes with the prior that the draws are under."""
        return self.routes.for_sampling(self.sampling)

    @property
    def lam(self) -> float | None:
        return self.routes.lam

    @property
    def is_tuned(self) -> bool:
        """Whether the draws take as known a penalty that was chosen from these rows."""
        return bool(self.choice.method) and not self.sampling.learn_lam

    @cached_property
    def penalty(self) -> pd.DataFrame:
        return self.routes.penalty_table(self.estimate)

    @cached_property
    def model(self) -> "pm.Model":
        return self.routes.pymc_model()

    @cached_property
    def chains(self) -> Any:
        return trees.from_tree(self.sampled, self.tree)

    @cached_property
    def draws(self) -> Any:
        return self.chains.pooled()

    @cached_property
    def scalar(self) -> float | None:
        """The family's scalar, such as sigma: as given, or else its posterior median."""
        return self.routes.typical_scalar(self.draws)

    @cached_property
    def prior(self) -> Prior:
        return self.routes.describe_prior(self.scalar)

    @cached_property
    def agreement(self) -> Agreement:
        return self.layout.agreement(self.estimate, self.mode.parameters, self.mode.tied)

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.routes, self.agreement, self.mode, self.certificate)

    @cached_property
    def mixing(self) -> tuple[Floats, Floats]:
        return diagnostics.mixing(self.layout.monitored(self.chains))

    @cached_property
    def diagnostics(self) -> Diagnostics:
        r_hat, ess = self.mixing
        divergences = int(self.tree["sample_stats"]["diverging"].sum())
        return Diagnostics(float(r_hat.max()), float(ess.min()), divergences, *self.exact)

    @cached_property
    def is_inestimable(self) -> Mask:
        """Mark the table's rows that are held at 0 for want of data, and so have no interval."""
        return self.source.inestimable(self.routes)

    @cached_property
    def table(self) -> pd.DataFrame:
        labels, draws = self.layout.labels(), self.layout.column(self.draws)
        lower, upper = interval(draws, self.prob)
        r_hat, ess = (part[: len(labels)] for part in self.mixing)
        table = labels.assign(
            estimate=self.layout.column(self.estimate),
            map=self.agreement.column,
            mean=draws.mean(axis=0),
            sd=draws.std(axis=0, ddof=1),
            lower=lower,
            upper=upper,
            r_hat=r_hat,
            ess=ess,
        )
        table.loc[self.is_inestimable, ["sd", "lower", "upper"]] = np.nan
        return table if self.foreign is None else table.assign(foreign=self.foreign)

    def relative_to_estimate(self, column: Floats) -> Floats:
        """The distance of each row of the table from the estimate, in the units of the gap."""
        spreads, estimate = self.layout.spreads(), self.layout.column(self.estimate)
        size = self.layout.reference_size(estimate * spreads)
        return np.abs(column - estimate) * spreads / size

    @cached_property
    def foreign_gap(self) -> float | None:
        return (
            None if self.foreign is None else float(self.relative_to_estimate(self.foreign).max())
        )

    @cached_property
    def warnings(self) -> list[str]:
        """The caveats about the model, the serious ones first. `source` has those on the data."""
        others = []
        if self.foreign_gap and self.foreign_gap > 0.05 and not self.mode.tied:
            others.append(
                f"The fitted {self.foreign_name} is {self.foreign_gap:.0%} away from the optimum. "
                "Its solver stopped early (lower its tol, raise max_iter), or it was fitted on "
                "other rows or with other weights."
            )
        return by_severity(
            [
                *self.verdict.notes,
                *diagnostics.complaints(self.diagnostics),
                *self.notes,
                *self.sampled.caveats(self.estimate, self.draws, self.prob),
                *cautions.about_intervals(self.problem),
                *self._tuning_caveats(),
                *others,
            ]
        )

    @property
    def caveats(self) -> list[str]:
        """The caveats about the model and about its data, the serious ones first."""
        return by_severity([*self.warnings, *self.source.notices])

    def _tuning_caveats(self) -> list[str]:
        """Warn where taking a tuned penalty as known makes the intervals far too narrow."""
        if not self.is_tuned:
            return []
        if self.choice.curve and self.problem.width and self.lam == self.choice.curve["lam"].max():
            cause = (
                "The intervals take the chosen penalty as known. It is the largest that was tried, "
                "so they are squeezed around 0, and do not show that there is no effect."
            )
        elif self.problem.width > self.problem.rows:
            cause = (
                "The intervals take the chosen penalty as known, and with more terms than rows it "
                "is not. In simulations of ridge with 30 rows and 100 terms, 95% intervals covered "
                "73% of the coefficients on average, and under 60% in a quarter of the problems."
            )
        else:
            return []
        way_out = "bl.path shows how they change with the penalty."
        if self.routes.can_learn_lam(self.problem.penalty.l1_ratio):
            way_out = "With learn_lam=True (--learn-lam) they allow for not knowing it."
        return [Serious(f"{cause} {way_out}")]
