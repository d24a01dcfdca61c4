"""What a wrong answer is the optimum of. Each suspicion is settled by fitting it."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._bayes.records import Sampling
from bayeslin._checking.answers import Answer
from bayeslin._checking.implied import implied_ratio, moving
from bayeslin._checking.omissions import omission
from bayeslin._checking.shapes import Multiple, Shape, Slip, multiples, shapes
from bayeslin._checking.subject import Subject
from bayeslin._comparison import sampling as samplers
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, rounded
from bayeslin._data.extras import Extras, given_only
from bayeslin._estimators.translation import translation

# Where several fit equally well, as with a lasso that is all zeros, the earliest is named first.
CAUSES = (
    *("factor-n", "sigma-squared", "factor-2", "sd-as-variance", "intercept-penalised"),
    *("standardised", "posterior-mean", "stopped-early", "other-penalty", "unknown"),
)
# A suspicion must leave at most this much of the answer's size, and this share of its gap.
_MOST_LEFT, SHARE_LEFT = 0.02, 0.05
# A multiple that was fitted to the answer must do better.
MOST_LEFT_IF_FITTED = 2e-3


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    explanation: str
    implied_lam: float | None = None


@dataclass(frozen=True)
class _Fit:
    """How well one multiple of one shape accounts for the answer."""

    shape: Shape
    ratio: float
    # The slip that gives this multiple; None if it is 1 or was taken from the answer.
    multiple: Multiple | None
    is_free: bool
    # What is left, over the answer's size: beyond its rounding, and in all.
    left: float
    raw: float

    @property
    def slips(self) -> tuple[Slip, ...]:
        return (self.multiple.slip, *self.shape.slips) if self.multiple else self.shape.slips

    @property
    def cost(self) -> float:
        """A multiple that could be anything explains less than a slip that names one."""
        guessed = (1.5 if self.ratio else 1) if self.is_free else 0
        return len(self.slips) + guessed + (0 if self.shape.is_own else 0.25)

    @property
    def lam(self) -> float | None:
        return None if self.shape.lam is None else self.ratio * self.shape.lam


@dataclass(frozen=True)
class Inquiry:
    subject: Subject
    answer: Answer
    gap: float

    def diagnosis(self) -> Diagnosis:
        if found := self._too_coarse() or (self.answer.is_draws and self._as_posterior_mean()):
            return found
        if words := omission(self.subject.likelihood, self._is_optimum_of):
            return Diagnosis("unknown", words)
        fits = self._best_fits() or self._as_declared()
        # With one term free, any answer is the optimum at some penalty.
        is_weak = not fits or (fits[0].is_free and self._telling(fits[0].shape) < 2)
        if is_weak and not self.answer.is_draws and (found := self._as_posterior_mean()):
            return found
        return self._explained(fits) if fits else self._unexplained()

    def _is_optimum_of(self, estimate: Any) -> bool:
        left = self.subject.gap(self.answer, estimate.terms)
        return left <= min(MOST_LEFT_IF_FITTED, SHARE_LEFT * self.gap)

    def _too_coarse(self) -> Diagnosis | None:
        answer, subject = self.answer, self.subject
        miss = np.abs(np.nan_to_num(answer.values - subject.mode))
        shows_enough = np.any(np.nan_to_num(answer.values) % 1) or np.abs(subject.mode).max() > 10
        if answer.coarse.any() and np.all(miss <= answer.coarse) and shows_enough:
            words = "It matches in every digit that it has, but those are too few to judge by."
            return Diagnosis("unknown", f"{words} Give four significant digits or more.")
        return None

    def _telling(self, shape: Shape) -> int:
        free = moving(self.subject, shape.strengths, self._seen_as(shape))
        return int(free[self.subject.first :].sum())

    def _seen_as(self, shape: Shape) -> Answer:
        """An answer for scaled columns has an intercept that depends on their centring too."""
        if shape.units is None:
            return self.answer
        values = self.answer.values / shape.units
        values[: self.subject.first] = np.nan
        return replace(self.answer, values=values, allowance=self.answer.allowance / shape.units)

    def _fit(self, shape: Shape, ratio: float, multiple: Multiple | None, is_free: bool) -> _Fit:
        subject, answer, left, raw = self.subject, self._seen_as(shape), np.inf, np.inf
        distances = np.nan_to_num(answer.values - shape.strengths.centres)
        size = float(np.abs(distances * subject.spreads).max()) or subject.size
        size = min(max(size, 1e-9 * subject.size), subject.size)
        # At some penalties there is no estimate, and so no match.
        with suppress(BayeslinError, np.linalg.LinAlgError), np.errstate(all="ignore"):
            optimum = subject.fit(shape.strengths.times(ratio))
            left = subject.gap(answer, optimum, size)
            raw = subject.gap(Answer.exact(answer.values), optimum, size)
        if not left <= min(_MOST_LEFT, SHARE_LEFT * self.gap * subject.size / size):
            left = np.inf
        return _Fit(shape, ratio, multiple, is_free, left, raw)

    @cached_property
    def _own_lam(self) -> float | None:
        """The penalty that a fitted estimator says it used."""
        fitted, problem = self.answer.fitted, self.subject.likelihood.problem
        if fitted is None or hasattr(fitted, "lam_"):
            return getattr(fitted, "lam_", None)
        with suppress(BayeslinError), warnings.catch_warnings(action="ignore"):
            stand_in = np.empty((problem.rows, fitted.n_features_in_))
            extras = Extras(given_only(sample_weight=problem.weights, offset=problem.offset))
            return float(translation(fitted, stand_in, problem.y, extras).estimator._settings().lam)
        return None

    def _fits_of(self, shape: Shape, named: list[Multiple]) -> Iterator[_Fit]:
        subject, free, is_pinned = self.subject, None, False
        is_base = shape.is_own and not shape.slips
        if shape.scales and shape.strengths.total.any():
            with np.errstate(all="ignore"):
                ratio = implied_ratio(subject, shape.strengths, self._seen_as(shape))
            free = None if ratio is None else self._fit(shape, ratio, None, True)
            if self._own_lam == 0 or (shape.lam and self._own_lam):
                said = self._fit(shape, self._own_lam / (shape.lam or 1), None, True)
                if said.left < np.inf and (not free or said.left <= 3 * free.left + 1e-3):
                    free, is_pinned = said, True
            if free and (self._says_more(free) if is_pinned else self._is_borne_out(free, is_base)):
                yield free
        if shape.slips:
            is_one = free and _near(free, 1, 0.001)
            yield (
                replace(free, is_free=False)
                if free and is_one
                else self._fit(shape, 1, None, False)
            )
        if not (shape.is_own and shape.scales and shape.strengths.total.any()):
            return
        if is_base or not free or free.left < np.inf:
            for each in named:
                if free and _near(free, each.ratio, each.leeway):
                    off = abs(np.log(free.ratio / each.ratio))
                    yield replace(free, multiple=each, is_free=False, raw=free.raw + off)
                elif not is_pinned:
                    yield self._fit(shape, each.ratio, each, False)
        if is_base and not is_pinned:
            if (unpenalised := self._fit(shape, 0.0, None, True)).left < np.inf or free:
                yield unpenalised
            else:
                yield self._fit(shape, self._zeroing_ratio(), None, True)

    def _says_more(self, fit: _Fit) -> bool:
        """An estimator that says it used the model's own penalty has not used another."""
        return not (fit.shape.is_own and np.isclose(fit.ratio, 1, rtol=1e-3))

    def _is_borne_out(self, fit: _Fit, is_base: bool) -> bool:
        """Another shape than the model's needs more terms than it has numbers to adjust."""
        enough = is_base or self._telling(fit.shape) >= (2 if fit.left <= 1e-6 else 3)
        return enough and fit.left <= MOST_LEFT_IF_FITTED

    def _zeroing_ratio(self) -> float:
        """The least multiple that holds every penalised term at its centre."""
        subject, own = self.subject, self.subject.strengths
        held, problem = subject.fit(own.times(1e30)), subject.likelihood.problem
        by_row = subject.rows.gradients(subject.linear_predictor(held))
        pulls = np.abs(np.append([by_row.sum()] * subject.first, by_row @ problem.X))
        return float((pulls[own.l1 > 0] / own.l1[own.l1 > 0]).max(initial=1) * (1 + 1e-9))

    def _best_fits(self) -> list[_Fit]:
        """Of those that leave about as little as any does, the ones that assume the least."""
        named = [m for m in multiples(self.subject, self.answer.values) if abs(m.ratio - 1) > 1e-3]
        # An estimator whose penalty can be read has none on its intercept.
        tried = (s for s in shapes(self.subject) if self._own_lam is None or not s.adds_intercept)
        fits = [fit for shape in tried for fit in self._fits_of(shape, named)]
        least = min((fit.left for fit in fits), default=np.inf)
        close = [fit for fit in fits if fit.left <= 3 * least + 1e-6 < np.inf]
        cheapest = min((fit.cost for fit in close), default=0)

        def rank(fit: _Fit) -> tuple[bool, float, int]:
            cause = fit.slips[0].cause if fit.slips else "other-penalty"
            return cause == "unknown", max(fit.raw, 1e-9), CAUSES.index(cause)

        return sorted((fit for fit in close if fit.cost == cheapest), key=rank)

    @property
    def _ran_out(self) -> bool:
        fitted = self.answer.fitted
        steps, most = (getattr(fitted, name, None) for name in ("n_iter_", "max_iter"))
        return steps is not None and most is not None and bool(np.max(steps) >= most)

    def _as_declared(self) -> list[_Fit]:
        """An estimator that used another penalty, and then stopped short of that one's optimum."""
        subject, lam = self.subject, self._own_lam
        if lam is None or not subject.lam or np.isclose(lam, subject.lam, rtol=1e-3):
            return []
        words = "Its solver also stopped short of that optimum: tighten its tolerance."
        shape = Shape(subject.strengths, (Slip("stopped-early", words),), subject.lam)
        found = self._fit(shape, lam / subject.lam, None, True)
        if not (self._ran_out or found.raw <= max(0.2, min(2 * self.gap, 0.5))):
            return []
        for each in multiples(subject, self.answer.values):
            if _near(replace(found, left=0), each.ratio, each.leeway):
                return [replace(found, multiple=each, is_free=False)]
        return [found]

    def _explained(self, fits: list[_Fit]) -> Diagnosis:
        best, own = fits[0], self.subject.lam
        causes = ["other-penalty"] * best.is_free + [slip.cause for slip in best.slips]
        is_multiple = best.is_free or best.multiple is not None
        sentences = [self._headline(best)] if is_multiple else []
        if best.is_free and best.shape.is_own:
            sentences.append(f"Use lam = {rounded(own)}." if own else "Use the model's penalty.")
        elif best.is_free:
            is_penalised = self.subject.strengths.total.any()
            sentences.append(
                "The model's penalty is of another kind." if is_penalised else "The model has none."
            )
        sentences += [slip.words for slip in best.slips]
        named = set(causes)
        sentences += [f"So '{cause}' applies too." for cause in causes[1:]]
        # To every digit the fit with no penalty is just that, however weak another would be.
        for other in fits[1:] if best.ratio or best.raw > 1e-9 else ():
            if other.slips and (also := other.slips[0]).cause not in (*named, "unknown"):
                named.add(also.cause)
                where = f" at lam = {rounded(other.lam)}" if other.lam and other.multiple else ""
                sentences.append(f"It fits '{also.cause}' as well{where}: {also.words}")
        return Diagnosis(causes[0], " ".join(sentences), best.lam if is_multiple else None)

    def _headline(self, fit: _Fit) -> str:
        subject, strengths = self.subject, fit.shape.strengths
        if not fit.ratio:
            return "This is the fit with no penalty."
        if fit.lam is None:
            return f"This is the mode at {rounded(fit.ratio)} times the model's penalty."
        l1, l2 = (each[subject.first :].any() for each in (strengths.l1, strengths.l2))
        kind = "the elastic net" if l1 and l2 else "the lasso" if l1 else "ridge"
        if not subject.likelihood.has_sigma:
            penalty = "an L1 and L2" if l1 and l2 else "an L1" if l1 else "an L2"
            kind = f"{subject.likelihood.noun} with {penalty} penalty"
        where = f"lam = {rounded(fit.lam)}"
        if not self._telling(fit.shape):
            where += ", or any other that leaves no coefficient"
        own = f", and the model's penalty is {rounded(subject.lam)}" if subject.lam else ""
        return f"This is {kind} at {where}{own if fit.shape.is_own else ''}."

    def _excess(self, terms: Floats) -> float:
        """Of the objective over its least value."""
        subject, own = self.subject, self.subject.strengths
        return (
            subject.loss(terms) + own.at(terms) - subject.loss(subject.mode) - own.at(subject.mode)
        )

    def _as_posterior_mean(self) -> Diagnosis | None:
        subject, answer, likelihood = self.subject, self.answer, self.subject.likelihood
        terms = subject.completed(answer.values, subject.mode)
        is_symmetric = likelihood.has_sigma and not subject.strengths.l1.any()
        is_symmetric &= not (likelihood.sigma is None and likelihood.joint_prior.sigma_moves_mode)
        is_held = np.any((subject.strengths.l1 > 0) & (terms == subject.strengths.centres))
        if is_symmetric or (is_held and not answer.allowance.any()):
            return None
        if not self._excess(terms) <= subject.sigma**2 * (10 + 10 * len(terms)):
            return None
        sampling = Sampling("direct" if likelihood.has_direct else "nuts", 2000, 4, 0)
        try:
            samplers.check(likelihood, subject.estimate, sampling)
            draws = samplers.draw(likelihood, subject.estimate, sampling).chains.pooled().terms
        except BayeslinError:
            return None

        def distance(point: Floats) -> float:
            scores = ((answer.values - point) / draws.std(axis=0))[subject.first :]
            return float(np.sqrt(np.mean(scores**2)))

        # In posterior sds: a mean of 100 effective draws is off by about 0.1.
        from_mean, from_mode = distance(draws.mean(axis=0)), distance(subject.mode)
        if from_mean > min(0.15, from_mode):
            return None
        if answer.is_draws or from_mean <= from_mode / 2:
            return Diagnosis("posterior-mean", POSTERIOR_MEAN)
        also = "The two are so close here that it fits 'stopped-early' as well."
        return Diagnosis("posterior-mean", f"{POSTERIOR_MEAN} {also}")

    def _unexplained(self) -> Diagnosis:
        subject, answer = self.subject, self.answer
        if answer.extra_intercept:
            return Diagnosis("unknown", "It has an intercept, and the model has none.")
        flipped = replace(answer, values=-answer.values)
        is_binary = subject.likelihood.has_classes or subject.likelihood.problem.trials is not None
        if is_binary and subject.gap(flipped, subject.mode) <= subject.tol:
            return Diagnosis("unknown", "It has every sign reversed: it models the other class.")
        if self._is_reordered():
            return Diagnosis("unknown", "It has the right numbers in another order. See the table.")
        slopes = replace(answer, values=np.where(subject.spreads, answer.values, np.nan))
        if subject.gap(slopes, subject.mode) <= subject.tol / 10 and self.gap > 10 * subject.tol:
            words = "Its coefficients are right, and its intercept is not."
            return Diagnosis("unknown", f"{words} If the columns were centred, undo that in it.")
        null = np.append(
            [subject.likelihood.null_predictor] * subject.first, 0 * subject.mode[subject.first :]
        )
        excess = self._excess(subject.completed(answer.values, subject.mode))
        is_near = self.gap <= 0.05 or (self.gap <= 0.5 and excess <= 2e-3 * self._excess(null))
        if self._ran_out:
            return Diagnosis("stopped-early", f"Its solver used all its iterations. {TIGHTEN}")
        is_direct = answer.fitted is not None and getattr(answer.fitted, "n_iter_", None) is None
        if is_near and not (answer.is_draws or is_direct):
            return Diagnosis("stopped-early", f"{NEAR} {TIGHTEN} {_OR_ROWS}")
        return Diagnosis(
            "unknown",
            "It is the optimum of no penalty that was tried. Check that both have the same rows, "
            "the same response, and the same columns in the same order and units; and that any "
            "iterative solver has converged.",
        )

    def _is_reordered(self) -> bool:
        given = ~np.isnan(self.answer.values)
        ours, theirs = self.subject.mode[given], self.answer.values[given]
        slack = self.answer.allowance[given][np.argsort(theirs)]
        return bool(
            np.all(np.abs(np.sort(ours) - np.sort(theirs)) <= slack + 1e-4 * np.abs(np.sort(ours)))
        )


def _near(free: _Fit | None, ratio: float, leeway: float) -> bool:
    if free is None or not (free.left < np.inf and free.ratio):
        return False
    return bool(abs(np.log(free.ratio / ratio)) <= leeway)


NEAR = "It is near the mode, and the optimum of no other penalty that was tried."
TIGHTEN = "Tighten its solver's tolerance, allow more iterations, or scale the columns."
_OR_ROWS = "A fit to slightly different rows, such as a training set, would look the same."
POSTERIOR_MEAN = (
    "This is the posterior's mean, and the estimate is its mode. They differ where the posterior "
    "is skewed, and under a Laplace prior only the mode has exact zeros. Neither is wrong: "
    "compare a penalised fit with the mode."
)
