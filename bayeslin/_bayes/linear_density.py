"""The one graph behind a linear model's mode and its NUTS draws.

Its prior,  exp(-(l1 |w| + l2 w^2 / 2) / sigma^2)  normalised, is flat, Normal, Laplace or the
elastic net according to its inputs. So are the coordinates, so nothing compiles twice.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from bayeslin._bayes import graph
from bayeslin._bayes.linear import Linear
from bayeslin._bayes.whitening import Whitening
from bayeslin._core.arrays import Floats, Indices, Values


@dataclass(frozen=True)
class Coordinates:
    """A position is z, then v if the prior is split, then t:

        sigma = `sigma` * exp(sigma_step * t)
        w[free] = centre[free] + `sigma` * exp(power * sigma_step * t) * whitening(z - v)

    With `signs` given, |w| is taken to be signs * w, which is smooth. With `split`, z and v are
    w's positive and negative parts and must be kept at or above 0.

    Within `blur` of 0, the gradient is that of a parabola in place of |w|. The density itself is
    untouched, so NUTS stays exact, but its steps no longer gain an error at each crossing.
    """

    target: Linear
    centre: Floats
    whitening: Whitening
    sigma: float
    sigma_step: float = 0.0
    power: float = 0.0
    free: Indices | slice = field(default_factory=lambda: slice(None))
    signs: Floats | None = None
    split: bool = False
    blur: Floats | float = 1.0

    @property
    def size(self) -> int:
        return len(self.whitening.diagonal) * (1 + self.split) + 1

    def density(self) -> graph.Density:
        target, free, whitening = self.target, self.free, self.whitening
        l1, l2 = (part[free] for part in target.strengths)
        signs = np.ones(target.size) if self.split else self.signs
        varies = self.sigma_step != 0
        inputs = {
            "design": target.design[:, free],
            "offset": target.fit(self.centre),
            "centre": self.centre[free],
            "kink": l1 * (signs is None),
            "blur": self.blur * np.ones(len(l1)),
            "tilt": 0 * l1 if signs is None else l1 * signs[free],
            # u + v = w + 2 v
            "split": 2 * l1 * self.sigma * whitening.diagonal if self.split else np.zeros(0),
            "l2": l2,
            "diagonal": self.sigma * whitening.diagonal,
            "left": self.sigma * whitening.left,
            "right": whitening.right,
            # Terms in sigma alone are left out when it is held, to keep their rounding out.
            "normaliser": _normaliser_terms(target) * [varies, varies, 1],
            "scalars": np.array(
                [target.problem.rows * varies, np.log(self.sigma), self.sigma_step, self.power]
            ),
        }
        return graph.density(target.problem.likelihood, _builder(target.log_likelihood), inputs)

    def unpack(self, position: Floats) -> tuple[Floats, Any]:
        """The coefficients and sigma, over any leading axes."""
        width = len(self.whitening.diagonal)
        parts = position[..., :width] - (position[..., width:-1] if self.split else 0)
        shift = self.sigma_step * position[..., -1]
        step = self.whitening(parts)
        step *= self.sigma * np.exp(self.power * shift)[..., None]
        coef = np.tile(self.centre, (*position.shape[:-1], 1))
        coef[..., self.free] += step
        return coef, self.sigma * np.exp(shift)


def _normaliser_terms(target: Linear) -> Floats:
    """(a, b, c) such that the prior's log normaliser is  a log(sigma) + b log erfcx(c / sigma)."""
    width, penalty = target.problem.width, target.problem.penalty
    if penalty.kind == "mixed":
        return np.array([width, width, penalty.l1 / np.sqrt(2 * penalty.l2) / target.unit])
    return np.array([width * {"flat": 0, "normal": 1, "laplace": 2}[penalty.kind], 0, 1.0])


def log_erfcx(x: Any) -> Any:
    """The gradient of erfcx itself cancels to noise for large x, where its series is exact."""
    near, far = pt.switch(x < 20, x, 20.0), pt.switch(x < 20, 20.0, x)
    step = 0.5 / (far * far)
    series = 1 - step * (1 - 3 * step * (1 - 5 * step * (1 - 7 * step)))
    return pt.switch(
        x < 20, near * near + pt.log(pt.erfc(near)), pt.log(series / (far * np.sqrt(np.pi)))
    )


@cache
def _builder(log_likelihood: Callable[[Any, Any, Any], Any]) -> graph.Builder:
    def log_density(position: Any, inputs: Values) -> Any:
        rows, log_centre, sigma_step, power = (inputs["scalars"][k] for k in range(4))
        width, negatives = inputs["centre"].shape[0], inputs["split"].shape[0]
        negative = position[width:-1]
        parts = position[:width][:negatives].inc(-negative)
        shift = sigma_step * position[-1]
        log_sigma = log_centre + shift
        whitening = Whitening(inputs["diagonal"], inputs["left"], inputs["right"])
        stretch = pt.exp(power * shift)
        step = stretch * whitening(parts)
        fit = inputs["offset"] + inputs["design"] @ step
        coef = inputs["centre"] + step
        each = inputs["kink"] * abs(coef) + (inputs["tilt"] + inputs["l2"] * coef / 2) * coef
        penalty = each.sum() + (inputs["split"] * negative).sum()
        blur = stretch * inputs["blur"]
        inside = pt.maximum(blur - abs(coef), 0)
        excess = (inputs["kink"] * inside * inside / (2 * blur)).sum() * pt.exp(-2 * log_sigma)
        a, b, c = (inputs["normaliser"][k] for k in range(3))
        return (
            log_likelihood(fit, log_sigma, rows)
            - penalty * pt.exp(-2 * log_sigma)
            - (excess - disconnected_grad(excess))
            - a * log_sigma
            - b * log_erfcx(c * pt.exp(-log_sigma))
            + width * power * shift
            # With sigma held, its coordinate is idle and is given a standard normal.
            - pt.switch(sigma_step > 0, 0.0, position[-1] ** 2 / 2)
        )

    return log_density
