"""The precomputed positions that the page's penalty slider moves between."""

from dataclasses import dataclass

import numpy as np

from bayeslin._comparison import paths, summaries
from bayeslin._comparison.record import Record
from bayeslin._core.errors import rounded

_TERMS = 8
_POINTS = 81


@dataclass(frozen=True)
class Track:
    terms: list[str]
    # The ends of the axis, the comparison's own stop, and the JSON that slider.js reads.
    reach: str
    start: int
    stops: list[object]


def stops(record: Record) -> Track | None:
    """From the smallest penalty up. Positions are percentages of one axis, in units per sd."""
    if not (slider := paths.slider(record)):
        return None
    found, places = slider.stops, summaries.telling(record, _TERMS)
    spreads, own = record.likelihood.spreads()[places], record.problem.penalty.lam
    ends = np.abs(np.array([found.lower, found.upper, found.estimate])[..., places] * spreads)
    # With nearly separated classes, the intervals at the smallest penalty would dwarf the rest.
    reach = 1.05 * min(ends.max(), 3 * ends[:, found.lam >= own].max())
    made: list[object] = []
    for stop in np.argsort(found.lam):
        lam, sigma, rows = found.lam[stop], record.prior.sigma and found.sigma[stop], []
        for place, spread in zip(places, spreads, strict=True):
            values = {name: getattr(found, name)[stop, place] for name in paths.SUMMARIES}
            grid = np.linspace(-reach, reach, _POINTS) / spread
            curve = summaries.prior_curve(record, place, grid, lam, sigma)
            rows.append(
                {
                    "text": {name: rounded(value, 3) for name, value in values.items()},
                    "at": {name: _percent(v * spread / reach) for name, v in values.items()},
                    "prior": [] if curve is None else [round(v) for v in 99 * curve / curve.max()],
                }
            )
        prior = record.likelihood.at(lam).stated_prior(sigma)
        made.append({"lam": rounded(lam), "prior": str(prior), "rows": rows})
    terms = list(record.likelihood.row_names()[places])
    return Track(terms, rounded(reach, 3), int(np.sum(found.lam < own)), made)


def _percent(share: float) -> float:
    return round(50 + 50 * float(np.clip(share, -1, 1)), 2)
