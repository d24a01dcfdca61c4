"""The multiple of a penalty at which an answer would be nearest to the optimum.

At an optimum the loss's gradient and the penalty's cancel, which gives the multiple away. Rounding
in an answer can swamp that gradient, so the two are weighed as the moves of the coefficients that
they would cause, by Newton's step.
"""

import numpy as np

from bayeslin._checking.answers import Answer
from bayeslin._checking.reference import ReferenceFit, Strengths
from bayeslin._core.arrays import Mask
from bayeslin._core.whitening import Whitening


def free_terms(reference: ReferenceFit, strengths: Strengths, answer: Answer) -> Mask:
    """Mark the coefficients that no kink holds, by the answer's own account."""
    sizes = np.abs(reference.completed(answer.values) - strengths.centres) * reference.scales
    is_free = (strengths.l1 == 0) | (sizes > 1e-5 * (sizes * (reference.spreads > 0)).max())
    return np.asarray(is_free | np.isnan(answer.values))


def implied_ratio(reference: ReferenceFit, strengths: Strengths, answer: Answer) -> float | None:
    """Return that multiple, or None if no penalised term is free to tell it."""
    rows = reference.rows.centred_on(strengths.l1 == 0)
    intercepts = reference.intercepts
    scales = reference.scales
    is_free = free_terms(reference, strengths, answer)
    if not (strengths.total * is_free).any():
        return None
    terms, free = reference.completed(answer.values), rows.by_entry(is_free)
    noise = (answer.allowance * scales + 1e-7 * reference.size) * is_free
    # An intercept's error is mostly the other terms' errors times their columns' means.
    noise[..., :intercepts] += (noise @ np.abs(reference.means / scales))[..., None]
    is_given = ~np.atleast_2d(np.isnan(answer.values)).any(axis=0)
    weights, ratio = rows.by_entry(is_given)[free] / rows.by_entry(noise)[free], 1.0
    # No data see a shift that all the classes share, so something else must bound the step in it.
    damping = 1e-8 * rows.information * reference.by_class
    for _ in range(8):
        linear, distances = reference.linear_predictor(terms), terms - strengths.centres
        of_loss = rows.gradient(rows.gradients(linear))
        of_penalty = rows.entries(
            (strengths.l1 * np.sign(distances) + strengths.l2 * distances) / scales
        )
        precision = ratio * rows.by_entry(strengths.l2 / scales**2)[free] + damping
        whitening = Whitening.of(rows.root(rows.curvatures(linear), free), precision)
        by_loss, by_penalty = (
            whitening(whitening.transposed(g[free])) for g in (of_loss, of_penalty)
        )
        previous, lever = ratio, weights * by_penalty
        if not lever.any():
            return None
        ratio = float(-(weights * by_loss) @ lever / (lever @ lever))
        if not np.isfinite(ratio):
            return None
        if not is_given.all():
            step = np.zeros(rows.size)
            step[free] = by_loss + max(ratio, 0) * by_penalty
            # A loss that is not quadratic can make Newton's step far too long.
            reach = np.inf if reference.routes.family.is_least_squares else 2.0
            terms[..., 0] -= np.clip(rows.terms(step)[..., 0], -reach, reach)
        if ratio <= 0:
            ratio = previous / 100
        elif abs(ratio / previous - 1) < 1e-9:
            break
    return ratio
