"""The precomputed positions that the page's penalty slider moves between."""

from dataclasses import dataclass

import numpy as np

from bayeslin._comparison import paths, summaries
from bayeslin._comparison.record import Record
from bayeslin._core.errors import rounded

_TERMS = 6
_POINTS = 81


@dataclass(frozen=True)
class Track:
    # Each term that is shown, with the end of its axis in its own units; and how many there are.
    terms: list[tuple[str, str]]
    total: int
    # The comparison's own stop and its penalty, and the JSON that the page's script reads.
    start: int
    lam: str
    stops: list[object]


def stops(record: Record) -> Track | None:
    """From the smallest penalty up. Positions are percentages of each term's axis."""
    if not (slider := paths.slider(record)):
        return None
    found, places, own = slider.stops, summaries.telling(record, _TERMS), record.problem.penalty.lam
    ends = np.abs(np.array([found.lower, found.upper, found.estimate])[..., places]).max(axis=0)
    # With nearly separated classes, the intervals at the smallest penalty would dwarf the rest.
    widest = 1.1 * np.minimum(ends.max(axis=0), 3 * ends[found.lam >= own].max(axis=0))
    reaches = [float(rounded(reach, 2)) for reach in widest]
    made: list[object] = []
    for stop in np.argsort(found.lam):
        lam, sigma, rows = found.lam[stop], record.scalar and found.sigma[stop], []
        for place, reach in zip(places, reaches, strict=True):
            values = {name: getattr(found, name)[stop, place] for name in paths.SUMMARIES}
            grid = np.linspace(-reach, reach, _POINTS)
            curve = summaries.prior_curve(record, place, grid, lam, sigma)
            rows.append(
                {
                    "text": {name: rounded(value, 3) for name, value in values.items()},
                    "at": {name: _percent(value / reach) for name, value in values.items()},
                    "prior": [] if curve is None else [round(v) for v in 99 * curve / curve.max()],
                }
            )
        prior = record.routes.at(lam).describe_prior(sigma)
        made.append({"lam": rounded(lam), "prior": str(prior), "rows": rows})
    terms = list(zip(record.layout.row_names()[places], map(rounded, reaches), strict=True))
    total = int(np.count_nonzero(record.layout.spreads()))
    return Track(terms, total, int(np.sum(found.lam < own)), rounded(own), made)


def _percent(share: float) -> float:
    return round(50 + 50 * float(np.clip(share, -1, 1)), 2)
