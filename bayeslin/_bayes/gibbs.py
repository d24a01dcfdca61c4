"""A Gibbs sampler for the lasso, which writes each Laplace prior as a mixture of Normals.

With flat terms integrated out and F(w) = RSS / 2 + l1 |w|, a sweep draws sigma^2 | w
(inverse gamma), each coefficient's prior variance | w, sigma (the reciprocal of an inverse
Gaussian), and w | the rest (Normal). With more columns than rows, w is drawn in O(n^2 p) by
the method of Bhattacharya, Chakraborty and Mallick (2016).
"""

import numpy as np

from bayeslin._bayes.linear import LinearPosterior
from bayeslin._bayes.records import Draws, Sampling, Unsuited
from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.jit import dot, vector_jit
from bayeslin._core.parameters import Coefficients
from bayeslin._core.progress import announce_share

_WARM_UP = 100


def sample(posterior: LinearPosterior, start: Floats, sampling: Sampling) -> Draws[Coefficients]:
    rng, flat = np.random.default_rng(sampling.seed), posterior.prior.flat
    rest = posterior.without_flat_terms()
    design, response, l1 = rest.design, rest.response, posterior.strengths[0][~flat]
    (height, width), rows = design.shape, float(posterior.problem.count - flat.sum())
    products = np.empty((0, 0)) if width > height else design.T @ design
    steps = _WARM_UP + sampling.draws
    coef, variance = np.empty((sampling.chains, steps, width)), np.empty((sampling.chains, steps))
    for chain in range(sampling.chains):
        current = start[~flat]
        # Short calls, so that progress shows and an interrupt is heard.
        for block in blocks(steps, min(height, width) ** 2 * width + 100 * width, cells=1 << 28):
            size = block.stop - block.start
            _sweeps(
                design,
                response,
                products,
                l1,
                rows,
                (posterior.sigma or 0.0) ** 2,
                current,
                rng.gamma(rows / 2 + width, size=size),
                rng.standard_normal((size, 2 * width + (height + 1) * (width > height))),
                rng.random((size, width + 1)),
                coef[chain, block],
                variance[chain, block],
            )
            announce_share("Sampling directly", chain * steps + block.stop, sampling.chains * steps)
    require_finite(coef)
    sigma = np.sqrt(variance[:, _WARM_UP:])
    errors = rng.standard_normal((*sampling.shape, flat.sum())) * sigma[..., None]
    both = rest.restored(coef[:, _WARM_UP:], errors)
    probed, power = sigma[sampling.probes], posterior.problem.count + 2 * width
    log_density = -posterior.objective(both[sampling.probes]) / probed**2 - power * np.log(probed)
    return Draws(posterior.to_user(both, sigma), log_density)


def require_finite(draws: Floats) -> None:
    if not np.isfinite(draws).all():
        raise Unsuited("the columns are too nearly dependent at this small a penalty")


@vector_jit
def _sweeps(
    design: Floats,
    response: Floats,
    products: Floats,
    l1: Floats,
    rows: float,
    known_variance: float,
    coef: Floats,
    gammas: Floats,
    normals: Floats,
    uniforms: Floats,
    coef_out: Floats,
    variance_out: Floats,
) -> None:
    height, width = design.shape
    prior, work = np.empty(width), np.empty((min(height, width), min(height, width)))
    with_response = np.dot(response, design)
    for step in range(len(gammas)):
        noise, uniform = normals[step], uniforms[step]
        misfit = 0.0
        for i in range(height):
            misfit += (response[i] - dot(design[i], coef, width)) ** 2 / 2
        for j in range(width):
            misfit += l1[j] * abs(coef[j])
        variance = known_variance if known_variance else misfit / gammas[step]
        for j in range(width):
            prior[j] = prior_variance(abs(coef[j]), variance / l1[j], noise[j], uniform[j])
        if width > height:
            leap = 0.0 if known_variance else 3 * noise[-1] / np.sqrt(rows)
            variance = _draw_wide(
                design,
                response,
                prior,
                variance,
                rows,
                leap,
                uniform[-1],
                noise[width:],
                work,
                coef,
            )
        else:
            _draw_tall(products, with_response, prior, variance, noise[width:], work, coef)
        for j in range(width):
            coef_out[step, j] = coef[j]
        variance_out[step] = variance


@vector_jit
def prior_variance(size: float, scale: float, normal: float, uniform: float) -> float:
    """Michael, Schucany and Haas's transformation, in a form that holds as `size` nears 0."""
    half = normal * normal * scale / 2
    root = size + half + np.sqrt(half * (half + 2 * size))
    return scale * (root if uniform * (root + size) <= root else size * size / root)


@vector_jit
def _draw_tall(
    products: Floats,
    with_response: Floats,
    prior: Floats,
    variance: float,
    noise: Floats,
    work: Floats,
    coef: Floats,
) -> None:
    for j in range(len(coef)):
        for k in range(j + 1):
            work[j, k] = products[j, k]
        work[j, j] += variance / prior[j]
        coef[j] = with_response[j]
    cholesky(work)
    solve_forward(work, coef)
    for j in range(len(coef)):
        coef[j] += np.sqrt(variance) * noise[j]
    solve_backward(work, coef)


@vector_jit
def _draw_wide(
    design: Floats,
    response: Floats,
    prior: Floats,
    variance: float,
    rows: float,
    leap: float,
    uniform: float,
    noise: Floats,
    work: Floats,
    coef: Floats,
) -> float:
    """Draw w, after a Metropolis step that stretches sigma^2 and the prior scales together.

    Thousands of coefficients pin sigma, so without that step it would barely move.
    """
    height, width = design.shape
    weighted = np.empty((height, width))
    for i in range(height):
        for j in range(width):
            weighted[i, j] = design[i, j] * prior[j]
    kernel = np.dot(weighted, design.T)
    stretch = np.exp(leap)
    proposed = _log_marginal(kernel, stretch, variance, response, rows, work)
    if np.log(uniform) > proposed - _log_marginal(kernel, 1.0, variance, response, rows, work):
        stretch = 1.0
    else:
        _log_marginal(kernel, stretch, variance, response, rows, work)
    variance *= stretch
    for j in range(width):
        coef[j] = stretch * np.sqrt(prior[j]) * noise[j]
    miss = np.empty(height)
    for i in range(height):
        miss[i] = response[i] - dot(design[i], coef, width) - np.sqrt(variance) * noise[width + i]
    solve_forward(work, miss)
    solve_backward(work, miss)
    correction = np.dot(miss, weighted)
    for j in range(width):
        coef[j] += stretch * stretch * correction[j]
    return float(variance)


@vector_jit
def _log_marginal(
    kernel: Floats, stretch: float, variance: float, response: Floats, rows: float, work: Floats
) -> float:
    """log p(response) with w integrated out. Leaves its covariance's factor in `work`."""
    height = len(response)
    for i in range(height):
        for k in range(i + 1):
            work[i, k] = stretch * stretch * kernel[i, k]
        work[i, i] += stretch * variance
    cholesky(work)
    scores = response.copy()
    solve_forward(work, scores)
    total = (height - rows) / 2 * np.log(stretch * variance)
    for i in range(height):
        total -= np.log(work[i, i]) + scores[i] ** 2 / 2
    return float(total)


# At ten or twenty columns a call into LAPACK costs more than these loops.
@vector_jit
def cholesky(lower: Floats) -> None:
    for i in range(len(lower)):
        row = lower[i]
        for j in range(i):
            row[j] = (row[j] - dot(row, lower[j], j)) / lower[j, j]
        row[i] = np.sqrt(row[i] - dot(row, row, i))


@vector_jit
def solve_forward(lower: Floats, values: Floats) -> None:
    for i in range(len(values)):
        values[i] = (values[i] - dot(lower[i], values, i)) / lower[i, i]


@vector_jit
def solve_backward(lower: Floats, values: Floats) -> None:
    for i in range(len(values) - 1, -1, -1):
        values[i] /= lower[i, i]
        for k in range(i):
            values[k] -= lower[i, k] * values[i]
