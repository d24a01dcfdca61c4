"""The multiple of a penalty at which an answer would be nearest to the optimum.

At an optimum the loss's gradient and the penalty's cancel, which gives the multiple away. Rounding
in an answer can swamp that gradient, so the two are weighed as the moves of the coefficients that
they would cause, by Newton's step.
"""

import numpy as np

from bayeslin._bayes.whitening import Whitening
from bayeslin._checking.answers import Answer
from bayeslin._checking.subject import Strengths, Subject
from bayeslin._core.arrays import Mask


def moving(subject: Subject, strengths: Strengths, answer: Answer) -> Mask:
    """The terms that no kink holds, by the answer's own account."""
    distances = np.abs(np.nan_to_num(answer.values - strengths.centres, nan=1))
    sizes = distances * np.where(subject.spreads, subject.spreads, 1)
    return np.asarray((strengths.l1 == 0) | (sizes > 1e-5 * (sizes * (subject.spreads > 0)).max()))


def implied_ratio(subject: Subject, strengths: Strengths, answer: Answer) -> float | None:
    """None if no penalised term is free to tell, or if the answer is not shrunk at all."""
    rows, problem, first = subject.rows, subject.likelihood.problem, subject.first
    free = moving(subject, strengths, answer)
    if not strengths.total[free].any():
        return None
    terms, given = subject.completed(answer.values, subject.mode).copy(), ~np.isnan(answer.values)
    scale = np.where(subject.spreads, subject.spreads, 1)[free]
    design = np.column_stack([np.ones((problem.rows, first)), problem.X])[:, free] / scale
    noise = answer.allowance[free] * scale + 1e-7 * subject.size
    # An intercept's error is mostly the other terms' errors times their columns' means.
    noise[: first * free[0]] += np.abs(subject.means[free] / scale) @ noise
    weights, ratio = given[free] / noise, 1.0
    for _ in range(8):
        linear, distances = subject.linear_predictor(terms), terms - strengths.centres
        of_loss = rows.gradients(linear) @ design
        of_penalty = (strengths.l1 * np.sign(distances) + strengths.l2 * distances)[free] / scale
        root = design * np.sqrt(rows.curvatures(linear))[:, None]
        whitening = Whitening.of(root, ratio * strengths.l2[free] / scale**2)
        by_loss, by_penalty = (whitening(whitening.transposed(g)) for g in (of_loss, of_penalty))
        previous, lever = ratio, weights * by_penalty
        if not lever.any():
            return None
        ratio = float(-(weights * by_loss) @ lever / (lever @ lever))
        if not given.all() and free[0]:
            terms[0] -= np.clip((by_loss + max(ratio, 0) * by_penalty)[0], *_reach(subject))
        if not np.isfinite(ratio):
            return None
        if ratio <= 0:
            ratio = previous / 100
        elif abs(ratio / previous - 1) < 1e-9:
            break
    return ratio


def _reach(subject: Subject) -> tuple[float, float]:
    """A loss that is not quadratic can make Newton's step far too long."""
    return (-np.inf, np.inf) if subject.likelihood.has_sigma else (-2.0, 2.0)
