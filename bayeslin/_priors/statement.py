"""The priors that a user stated for one model, term by term, and how to say them."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from bayeslin._core.errors import listing
from bayeslin._core.problem import Problem
from bayeslin._priors import read_noise  # noqa: F401  Saved results can name its classes.
from bayeslin._priors.joint import JointPrior, Located
from bayeslin._priors.noise import FlatLog, NoisePrior
from bayeslin._priors.stated import EVERY_KIND, KINDS, CoefficientPrior, Flat, Normal, StatedPrior

_MOST_NAMED = 8


@dataclass(frozen=True)
class TermPrior:
    prior: CoefficientPrior
    # The scale is multiplied by sigma to this power, as it can be in a model that was read.
    sigma_power: float = 0

    def __str__(self) -> str:
        if isinstance(self.prior, Flat):
            return "flat"
        power = {0: "", 1: " * sigma"}.get(self.sigma_power, f" * sigma^{self.sigma_power:g}")  # type: ignore[call-overload]
        return f"{str(self.prior)[:-1]}{power})"


@dataclass(frozen=True)
class Statement:
    """`terms` covers all of a problem's, constant or not. The words are a `PriorFamily`'s."""

    terms: tuple[TermPrior, ...]
    intercept: TermPrior
    noise: NoisePrior

    label: ClassVar[str] = ""
    reading: ClassVar[str] = ""
    latex: ClassVar[str] = (
        r"\mathrm{{Normal}}(c_j, t_j) \to \lambda_{{2j}} = {variance} / t_j^2, \quad "
        r"\mathrm{{Laplace}}(c_j, b_j) \to \lambda_{{1j}} = {variance} / b_j"
    )
    penalty_latex: ClassVar[str] = (
        r" + \sum_j \lambda_{1j} |w_j - c_j| + \sum_j \frac{\lambda_{2j}}{2} (w_j - c_j)^2"
    )

    def joint(self, problem: Problem) -> JointPrior:
        kept = [self.terms[place] for place in np.flatnonzero(problem.kept)]
        keys = [(type(each.prior), each.sigma_power) for each in kept]
        numbers = np.reshape([each.prior._centre_and_scale for each in kept], (-1, 2))
        parts: list[Any] = []
        for kind, power in dict.fromkeys(keys) or [
            (Normal, 0)
        ]:  # An empty Flat could not be drawn from.
            on = np.array([key == (kind, power) for key in keys], dtype=bool)
            parts.append((on, Located(kind, numbers[on, 0], numbers[on, 1], power)))
        centre, scale = self.intercept.prior._centre_and_scale
        intercept = Located(type(self.intercept.prior), centre, scale, self.intercept.sigma_power)
        return JointPrior.of(problem, parts, intercept, noise=self.noise)

    def _groups(self, problem: Problem) -> dict[TermPrior, list[str]]:
        groups: dict[TermPrior, list[str]] = {}
        for place in np.flatnonzero(problem.kept):
            groups.setdefault(self.terms[place], []).append(problem.terms[place])
        return groups

    def phrase(self, problem: Problem, has_sigma: bool) -> str:
        groups = self._groups(problem)
        parts = [
            f"{prior} on {listing(names, 4) if len(groups) > 1 else 'each coefficient'}"
            for prior, names in list(groups.items())[:_MOST_NAMED]
        ]
        if len(groups) > _MOST_NAMED:
            parts.append(f"{len(groups) - _MOST_NAMED:,} more priors on the other terms")
        if problem.standardize and parts:
            parts[-1] += ", for standardised columns"
        if problem.fit_intercept:
            parts.append(f"{self.intercept} on the intercept")
        if has_sigma:
            parts.append(
                f"sigma = {problem.sigma:g}" if problem.sigma else f"for sigma, {self.noise}"
            )
        return "; ".join(parts)

    @property
    def can_be_given(self) -> bool:
        """Whether `GLM` takes these priors, as it may not if they were read from a model."""
        is_public = self.noise == FlatLog() or type(self.noise).__name__ in KINDS
        return is_public and not any(each.sigma_power for each in (self.intercept, *self.terms))

    def code(self, problem: Problem) -> str:
        """The argument that states these priors again."""
        groups = self._groups(problem)
        commonest = max(groups, key=lambda prior: len(groups[prior]), default=TermPrior(Flat()))
        named: dict[str, StatedPrior] = {"*": commonest.prior}
        for each, names in groups.items():
            named |= dict.fromkeys(names if each != commonest else (), each.prior)
        if not isinstance(self.intercept.prior, Flat):
            named[problem.intercept_name] = self.intercept.prior
        if self.noise != FlatLog():
            named["sigma"] = self.noise
        return "{" + ", ".join(f"{k!r}: bl.priors.{prior!r}" for k, prior in named.items()) + "}"

    def to_json(self) -> Any:
        return {
            "terms": [[*_plain(each.prior), each.sigma_power] for each in self.terms],
            "intercept": [*_plain(self.intercept.prior), self.intercept.sigma_power],
            "sigma": None if self.noise == FlatLog() else _plain(self.noise),
        }

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        return cls(
            tuple(TermPrior(_restored(entry), entry[2]) for entry in saved["terms"]),
            TermPrior(_restored(saved["intercept"]), saved["intercept"][2]),
            _restored(saved["sigma"]) if saved["sigma"] else FlatLog(),
        )


def _plain(value: Any) -> Any:
    if not isinstance(value, StatedPrior):
        return value
    return [type(value).__name__, list(map(_plain, value._arguments.values()))]


def _restored(entry: Any) -> Any:
    return EVERY_KIND[entry[0]](*map(_restored, entry[1])) if isinstance(entry, list) else entry
