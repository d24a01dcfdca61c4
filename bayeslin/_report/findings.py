"""Results in plain sentences, for a reader who knows regression but not Bayesian methods."""

import numpy as np
import pandas as pd

from bayeslin._comparison import sensitivity, summaries, wording
from bayeslin._comparison.record import Record
from bayeslin._core.errors import listing, rounded


def about(record: Record) -> list[str]:
    sentences = [
        _prior(record),
        wording.learned_sentence(record),
        _zeros(record),
        _sensitivity(record),
        wording.foreign_sentence(record),
    ]
    return [sentence for sentence in sentences if sentence]


def _prior(record: Record) -> str:
    prior = record.prior
    if record.lam is None:
        return f"The stated prior is {prior}. {wording.penalty_sentence(record)}".strip()
    if not record.routes.prior_words.label:
        return f"Using no penalty amounts to {prior}."
    return f"The penalty amounts to this prior: {prior}. {record.routes.prior_words.reading}"


def _zeros(record: Record) -> str:
    zeros = summaries.zeroed(record)
    if not zeros.size:
        return ""
    names, worst = record.table.index[zeros], record.table.iloc[zeros[0]]
    opening = f"The penalty sets {listing(names, 5)} to exactly zero, but zero"
    place = "zero"
    if record.table["estimate"].iloc[zeros].any():
        opening = f"The prior holds {listing(names, 5)} exactly at its centre, but that"
        place = "there"
    return (
        f"{opening} is only the posterior's "
        f"peak. The posterior mean averages over the whole curve, so it is not {place}, and the "
        f"effect remains uncertain: '{names[0]}' has a mean of {rounded(worst['mean'], 3)} and "
        f"could lie anywhere from {rounded(worst['lower'], 3)} to {rounded(worst['upper'], 3)}."
    )


def _sensitivity(record: Record) -> str:
    if (table := sensitivity.of_leading_terms(record)) is None:
        return ""
    table = table.sort_values("prior", ascending=False)
    decided, conflicting = (
        table.index[table["diagnosis"] == word]
        for word in (sensitivity.DECIDES, sensitivity.CONFLICT)
    )
    subject = "the prior on the penalty" if record.sampling.learn_lam else "the prior"
    method = "By power-scaling sensitivity"
    if np.count_nonzero(record.layout.spreads()) >= sensitivity.MOST_TERMS:
        method += f" on the {sensitivity.MOST_TERMS} largest terms"
    parts = []
    if decided.size:
        parts.append(f"{subject} decides {listing(decided, 5)}, where the data have little say")
    if conflicting.size:
        parts.append(
            f"{subject} and the data may conflict over {listing(conflicting, 5)}: both move the "
            "posterior, so another prior would give another answer"
        )
    none = f"{subject} decides no term, and shows no conflict with the data"
    return f"{method}, {'; and '.join(parts) or none}."


def about_ranking(table: pd.DataFrame) -> str:
    best, second = table.index[:2]
    behind, error = -table["elpd_diff"].iloc[1], table["dse"].iloc[1]
    if not table["reliable"].all():
        return (
            f"'{best}' comes first, by {rounded(behind, 2)} in log density, but that may not hold: "
            "this ranking is unreliable, and the warning says why."
        )
    if behind <= 2 * error:
        reading = "is within chance"
    elif behind < 4:
        reading = "is beyond chance but too small to matter"
    else:
        reading = "is real"
    return (
        f"'{best}' predicts best. Its lead over '{second}' {reading}: {rounded(behind, 2)} in log "
        f"density, with a standard error of {rounded(error, 2)}."
    )
