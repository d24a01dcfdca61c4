"""The lasso's Gibbs sampler where its scale, sigma * tau, is learned.

Each coefficient is Normal with variance sigma^2 v, and v is exponential with mean 2 tau^2 (Park
and Casella, 2008). A sweep draws tau | w, sigma and then v | w, sigma, tau. Many coefficients pin
tau, so Metropolis steps next stretch tau and v together, with w and sigma integrated out. Last
come sigma | v and w | sigma, v.
"""

import numpy as np

from bayeslin._bayes.gibbs import (
    cholesky,
    prior_variance,
    require_finite,
    solve_backward,
    solve_forward,
)
from bayeslin._bayes.records import Draws, Sampling
from bayeslin._bayes.shrinkage import Shrinkage
from bayeslin._core.arrays import Floats, blocks
from bayeslin._core.jit import dot, vector_jit
from bayeslin._core.parameters import Coefficients
from bayeslin._core.progress import announce_share

_WARM_UP = 200
# The sds of the steps in log tau. Its posterior is narrow on tall data, and very wide on few rows.
_LEAPS = (4.0, 2.0, 1.0, 0.3)


def sample(shrinkage: Shrinkage, sampling: Sampling) -> Draws[Coefficients]:
    """`shrinkage` only gives each chain its start."""
    posterior, rng = shrinkage.posterior, np.random.default_rng(sampling.seed)
    rest, prior = posterior.without_flat_terms(), posterior.prior
    assert prior.hyperprior
    rates = prior.strengths(posterior.prior_scale)[0][~rest.free]
    design, (height, width) = rest.design / rates, rest.design.shape
    steps = _WARM_UP + sampling.draws
    # The coefficients times their rates, then sigma and tau.
    states = np.empty((sampling.chains, steps, width + 2))
    for chain in range(sampling.chains):
        start = shrinkage.coef(rng.standard_normal(posterior.size), 0.0, shrinkage.sigma)
        state = np.append(rates * start[~rest.free], [shrinkage.sigma, shrinkage.tau])
        # Short calls, so that progress shows and an interrupt is heard.
        for block in blocks(steps, height**2 * width + 100 * width, cells=1 << 28):
            size = block.stop - block.start
            _sweeps(
                design,
                rest.response,
                np.array([shrinkage.freedom, posterior.sigma or 0.0, prior.hyperprior.beta]),
                state,
                rng.gamma([width, shrinkage.freedom / 2], size=(size, 2)),
                rng.standard_normal((size, 2 * width + height + len(_LEAPS))),
                rng.random((size, width + 1 + len(_LEAPS))),
                states[chain, block],
            )
            announce_share("Sampling directly", chain * steps + block.stop, sampling.chains * steps)
    require_finite(states)
    scaled, sigma, tau = (states[:, _WARM_UP:, part] for part in (slice(width), -2, -1))
    errors = rng.standard_normal((*sampling.shape, rest.free.sum())) * sigma[..., None]
    coef, at = rest.restored(scaled / rates, errors), sampling.probes
    scale = sigma[at] * tau[at]
    log_density = (
        -posterior.loss(coef[at]) / sigma[at] ** 2
        - posterior.problem.count * np.log(sigma[at])
        - np.abs(scaled[at]).sum(axis=1) / scale
        - width * np.log(scale)
        - np.log1p((tau[at] / prior.hyperprior.beta) ** 2)
    )
    return Draws(posterior.to_user(coef, sigma, tau), log_density)


@vector_jit
def _sweeps(
    design: Floats,
    response: Floats,
    settings: Floats,
    state: Floats,
    gammas: Floats,
    normals: Floats,
    uniforms: Floats,
    out: Floats,
) -> None:
    (height, width), (freedom, known_sigma, median) = design.shape, settings
    coef, sigma, tau = state[:width], state[width], state[width + 1]
    variances, weighted = np.empty(width), np.empty((height, width))
    work, spare = np.empty((height, height)), np.empty((height, height))
    for step in range(len(gammas)):
        noise, uniform = normals[step], uniforms[step]
        # Proposed as if its prior were flat in log tau, and accepted by the true one.
        proposal = np.abs(coef).sum() / (sigma * gammas[step, 0])
        if np.log(uniform[-1]) < _log_prior(proposal, median) - _log_prior(tau, median):
            tau = proposal
        for j in range(width):
            variances[j] = prior_variance(abs(coef[j]) / sigma, tau, noise[j], uniform[j])
        for i in range(height):
            for j in range(width):
                weighted[i, j] = design[i, j] * variances[j]
        kernel = np.dot(weighted, design.T)

        stretch = 1.0
        here, misfit = _log_marginal(kernel, stretch, response, freedom, known_sigma, work)
        here += _log_prior(tau, median)
        for k, leap in enumerate(_LEAPS):
            trial = stretch * np.exp(leap * noise[-1 - k])
            there, other = _log_marginal(kernel, trial, response, freedom, known_sigma, spare)
            there += _log_prior(tau * trial, median)
            if np.log(uniform[-2 - k]) < there - here:
                stretch, here, misfit, work, spare = trial, there, other, spare, work
        tau *= stretch
        sigma = known_sigma if known_sigma else np.sqrt(misfit / (2 * gammas[step, 1]))

        # A draw from the prior, corrected by the rows (Bhattacharya, Chakraborty and Mallick).
        for j in range(width):
            coef[j] = sigma * stretch * np.sqrt(variances[j]) * noise[width + j]
        miss = np.empty(height)
        for i in range(height):
            miss[i] = response[i] - dot(design[i], coef, width) - sigma * noise[2 * width + i]
        solve_forward(work, miss)
        solve_backward(work, miss)
        correction = np.dot(miss, weighted)
        for j in range(width):
            coef[j] += stretch * stretch * correction[j]
        state[width], state[width + 1] = sigma, tau
        for j in range(width + 2):
            out[step, j] = state[j]


@vector_jit
def _log_prior(tau: float, median: float) -> float:
    """Of log tau."""
    return float(np.log(tau) - np.log1p((tau / median) ** 2))


@vector_jit
def _log_marginal(
    kernel: Floats, stretch: float, response: Floats, freedom: float, sigma: float, work: Floats
) -> tuple[float, float]:
    """log p(response | v), and its sum of squares. Leaves its covariance's factor in `work`."""
    for i in range(len(response)):
        for k in range(i + 1):
            work[i, k] = stretch * stretch * kernel[i, k]
        work[i, i] += 1
    cholesky(work)
    scores = response.copy()
    solve_forward(work, scores)
    misfit = dot(scores, scores, len(scores))
    total = -misfit / (2 * sigma**2) if sigma else -freedom / 2 * np.log(misfit)
    for i in range(len(response)):
        total -= np.log(work[i, i])
    return float(total), misfit
