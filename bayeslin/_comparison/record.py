"""All that a comparison computed. Everything it shows is derived from this, and this is saved."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslin._bayes.records import Mode, Sampling
from bayeslin._comparison import diagnostics, trees
from bayeslin._comparison.diagnostics import Diagnostics
from bayeslin._comparison.families import Family, family_of, interval
from bayeslin._comparison.inputs import Foreign, Source
from bayeslin._comparison.verdict import Verdict, reference_size
from bayeslin._core.arrays import Floats, Values
from bayeslin._core.problem import Problem
from bayeslin._estimators.selection import Choice


@dataclass(eq=False)
class Record:
    name: str
    # The estimator's arguments, those that JSON can hold.
    settings: dict[str, Any]
    problem: Problem
    source: Source
    choice: Choice
    estimate: Values
    mode: Mode
    tree: xr.DataTree
    sampling: Sampling
    prob: float
    # The check against the exact posterior: its z-score and its limit.
    exact: tuple[float, ...]
    foreign: Foreign
    notes: tuple[str, ...]
    versions: dict[str, str]
    # Computed when a report or a save first needs it; empty if there is none.
    slider: Values | None = None
    # What `pm.find_MAP` gives at its defaults, if it was asked.
    default_map: Floats | None = None

    @cached_property
    def family(self) -> Family:
        return family_of(self.problem)

    @cached_property
    def chains(self) -> Values:
        return trees.from_tree(self.problem, self.tree)

    @cached_property
    def draws(self) -> Values:
        return trees.pooled(self.chains)

    @cached_property
    def verdict(self) -> Verdict:
        return self.family.judge(self.estimate, self.mode)

    @cached_property
    def mixing(self) -> tuple[Floats, Floats]:
        return diagnostics.mixing(self.family.monitored(self.chains))

    @cached_property
    def diagnostics(self) -> Diagnostics:
        r_hat, ess = self.mixing
        divergences = int(self.tree["sample_stats"]["diverging"].sum())
        return Diagnostics(float(r_hat.max()), float(ess.min()), divergences, *self.exact)

    @cached_property
    def table(self) -> pd.DataFrame:
        family, labels = self.family, self.family.labels()
        draws = family.flat(self.draws)
        lower, upper = interval(draws, self.prob)
        r_hat, ess = (part[: len(labels)] for part in self.mixing)
        table = labels.assign(
            estimate=family.flat(self.estimate),
            map=family.flat(self.verdict.aligned),
            mean=draws.mean(axis=0),
            sd=draws.std(axis=0, ddof=1),
            lower=lower,
            upper=upper,
            r_hat=r_hat,
            ess=ess,
        )
        if self.foreign.values:
            table["foreign"] = family.flat(self.foreign.values)
        return table

    def relative_to_estimate(self, values: Values) -> Floats:
        """The distance of each row of the table from the estimate, in the units of the gap."""
        family, spreads = self.family, self.family.spreads()
        estimate = family.flat(self.estimate) * spreads
        other = family.flat({"intercept": 0.0, **values}) * spreads
        return np.abs(other - estimate) / reference_size(self.problem, estimate)

    @cached_property
    def foreign_gap(self) -> float | None:
        values = self.foreign.values
        return float(self.relative_to_estimate(values).max()) if values else None

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        far = []
        if self.foreign_gap and self.foreign_gap > 0.05 and not self.mode.tied:
            far.append(
                f"The fitted {self.foreign.name} is {self.foreign_gap:.0%} away from the optimum. "
                "Its solver stopped early (lower its tol, raise max_iter), or it was fitted on "
                "other rows or with sample weights."
            )
        return (
            *self.verdict.notes,
            *diagnostics.complaints(self.diagnostics),
            *self.notes,
            *self.family.caveats(self.estimate, self.draws),
            *far,
        )
