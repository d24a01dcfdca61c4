"""The precomputed positions that the page's penalty slider moves between."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._bayes import priors
from bayeslin._comparison import paths, summaries
from bayeslin._comparison.record import Record
from bayeslin._core.errors import rounded

_TERMS = 8
_POINTS = 81


def stops(record: Record) -> dict[str, Any] | None:
    """From the smallest penalty up. Positions are percentages of one axis, in units per sd."""
    found = paths.slider(record)
    if not found:
        return None
    places = summaries.telling(record, _TERMS)
    spreads = record.family.spreads()[places]
    own, penalty = record.family.prior(record.draws), record.problem.penalty
    ends = np.abs([found[name][:, places] * spreads for name in ("lower", "upper", "estimate")])
    # With nearly separated classes, the intervals at the smallest penalty would dwarf the rest.
    reach = 1.05 * min(ends.max(), 3 * ends[:, found["lam"] >= penalty.lam].max())
    made = []
    for stop in np.argsort(found["lam"]):
        prior = priors.matching(
            replace(penalty, lam=found["lam"][stop]),
            own.sigma and found["sigma"][stop],
            sigma_known=own.sigma_known,
            standardized=own.standardized,
            on_precision=own.family == "wishart",
        )
        rows = []
        for place, spread in zip(places, spreads, strict=True):
            values = {
                name: found[name][stop, place] for name in ("estimate", "mean", "lower", "upper")
            }
            grid = np.linspace(-reach, reach, _POINTS) / spread
            curve = summaries.prior_curve(record, place, grid, prior)
            rows.append(
                {
                    "text": {name: rounded(value, 3) for name, value in values.items()},
                    "at": {name: _percent(v * spread / reach) for name, v in values.items()},
                    "prior": []
                    if curve is None
                    else np.rint(99 * curve / curve.max()).astype(int).tolist(),
                }
            )
        made.append({"lam": rounded(found["lam"][stop]), "prior": str(prior), "rows": rows})
    return {
        "terms": list(record.family.row_names()[places]),
        "reach": rounded(reach, 3),
        "start": int(np.sum(found["lam"] < penalty.lam)),
        "stops": made,
    }


def _percent(share: float) -> float:
    return round(50 + 50 * float(np.clip(share, -1, 1)), 2)
