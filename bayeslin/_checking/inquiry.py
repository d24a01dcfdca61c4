"""What a wrong answer is the optimum of. Each suspicion is settled by fitting it."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from bayeslin._checking.answers import Answer
from bayeslin._checking.candidates import (
    CandidatePenalty,
    Mistake,
    PenaltyMultiple,
    candidate_penalties,
    multiples,
)
from bayeslin._checking.diagnosis import (
    MOST_LEFT,
    SHARE_LEFT,
    Diagnosis,
    Suspicion,
    named,
    plausible,
)
from bayeslin._checking.implied import free_terms, implied_ratio
from bayeslin._checking.omissions import omission
from bayeslin._checking.reference import ReferenceFit
from bayeslin._comparison import sampling as samplers
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, listing, rounded
from bayeslin._data.extras import Extras, given_only
from bayeslin._estimators.translation import translation
from bayeslin._model.model import scalar_moves_mode
from bayeslin._model.records import Sampling
from bayeslin._model.summary import null_predictor

# Where several fit equally well, as with a lasso that is all zeros, the earliest is named first.
CAUSES = (
    *("factor-n", "sigma-squared", "factor-2", "sd-as-variance", "intercept-penalised"),
    *("standardised", "posterior-mean", "stopped-early", "other-penalty", "unknown"),
)
# A mistake that names its own multiple may leave this much of the answer's size. One whose multiple
# was fitted to the answer must do better.
_MOST_LEFT_IF_NAMED = 0.02


@dataclass(frozen=True)
class _Trial:
    """How well one multiple of one shape accounts for the answer."""

    candidate: CandidatePenalty
    ratio: float
    # The slip that gives this multiple; None if it is 1 or was taken from the answer.
    multiple: PenaltyMultiple | None
    is_fitted: bool
    # What is left, over the answer's size: beyond its rounding, and in all.
    gap_left: float
    whole_gap: float

    @property
    def mistakes(self) -> tuple[Mistake, ...]:
        return (
            (self.multiple.mistake, *self.candidate.mistakes)
            if self.multiple
            else self.candidate.mistakes
        )

    @property
    def cost(self) -> float:
        """A multiple that could be anything explains less than a slip that names one."""
        guessed = (1.5 if self.ratio else 1) if self.is_fitted else 0
        return len(self.mistakes) + guessed + (0 if self.candidate.is_own else 0.25)

    @property
    def lam(self) -> float | None:
        return None if self.candidate.lam is None else self.ratio * self.candidate.lam


@dataclass(frozen=True)
class Inquiry:
    reference: ReferenceFit
    answer: Answer
    gap: float

    def diagnosis(self) -> Diagnosis:
        if found := self._too_coarse() or (self.answer.is_draws and self._as_posterior_mean()):
            return found
        reference = self.reference
        if found := omission(
            reference.routes, lambda fit: reference.gap(self.answer, fit.terms), self.gap
        ):
            return found
        trials = self._trials()
        suspicions = plausible(trials, _MOST_LEFT_IF_NAMED) or self._as_declared()
        best = trials.get(suspicions[0]) if suspicions else None
        # With one term free, any answer is the optimum at some penalty.
        is_weak = not suspicions or (
            best and best.is_fitted and self._count_free_coefficients(best.candidate) < 2
        )
        if is_weak and not self.answer.is_draws and (found := self._as_posterior_mean()):
            return found
        if best and not best.ratio and best.whole_gap <= 1e-9:
            del suspicions[1:]  # To every digit it has no penalty, however weak another would be.
        return named(suspicions) or self._unexplained()

    def _too_coarse(self) -> Diagnosis | None:
        answer, reference = self.answer, self.reference
        miss = np.abs(np.nan_to_num(answer.values - reference.mode))
        shows_enough = np.any(np.nan_to_num(answer.values) % 1) or np.abs(reference.mode).max() > 10
        if answer.coarse.any() and np.all(miss <= answer.coarse) and shows_enough:
            words = "It matches in every digit that it has, but those are too few to judge by."
            return Diagnosis("unknown", f"{words} Give four significant digits or more.")
        return None

    def _count_free_coefficients(self, candidate: CandidatePenalty) -> int:
        free = free_terms(self.reference, candidate.strengths, self._seen_as(candidate))
        return int(free[..., self.reference.intercepts :].sum())

    def _seen_as(self, candidate: CandidatePenalty) -> Answer:
        """An answer for scaled columns has an intercept that depends on their centring too."""
        if candidate.units is None:
            return self.answer
        values = self.answer.values / candidate.units
        values[..., : self.reference.intercepts] = np.nan
        return replace(
            self.answer, values=values, allowance=self.answer.allowance / candidate.units
        )

    def _fit(
        self,
        candidate: CandidatePenalty,
        ratio: float,
        multiple: PenaltyMultiple | None,
        is_fitted: bool,
    ) -> _Trial:
        reference = self.reference
        answer = self._seen_as(candidate)
        gap_left = np.inf
        whole_gap = np.inf
        distances = reference.completed(answer.values) - candidate.strengths.centres
        size = float(np.abs(distances * reference.spreads).max()) or reference.size
        size = min(max(size, 1e-9 * reference.size), reference.size)
        # At some penalties there is no estimate, and so no match.
        with suppress(BayeslinError, np.linalg.LinAlgError), np.errstate(all="ignore"):
            optimum = reference.fit(candidate.strengths.times(ratio))
            gap_left = reference.gap(answer, optimum, size)
            whole_gap = reference.gap(Answer.exact(answer.values), optimum, size)
        if not gap_left <= min(_MOST_LEFT_IF_NAMED, SHARE_LEFT * self.gap * reference.size / size):
            gap_left = np.inf
        return _Trial(candidate, ratio, multiple, is_fitted, gap_left, whole_gap)

    @cached_property
    def _own_lam(self) -> float | None:
        """The penalty that a fitted estimator says it used."""
        fitted, problem = self.answer.fitted, self.reference.routes.problem
        if fitted is None or hasattr(fitted, "lam_"):
            return getattr(fitted, "lam_", None)
        with suppress(BayeslinError), warnings.catch_warnings(action="ignore"):
            stand_in = np.empty((problem.rows, fitted.n_features_in_))
            extras = Extras(given_only(sample_weight=problem.weights, offset=problem.offset))
            return float(translation(fitted, stand_in, problem.y, extras).estimator._settings().lam)
        return None

    def _fits_of(
        self, candidate: CandidatePenalty, known: list[PenaltyMultiple]
    ) -> Iterator[_Trial]:
        reference, free, is_pinned = self.reference, None, False
        is_base = candidate.is_own and not candidate.mistakes
        if candidate.may_be_scaled and candidate.strengths.total.any():
            with np.errstate(all="ignore"):
                ratio = implied_ratio(reference, candidate.strengths, self._seen_as(candidate))
            free = None if ratio is None else self._fit(candidate, ratio, None, True)
            if self._own_lam == 0 or (candidate.lam and self._own_lam):
                said = self._fit(candidate, self._own_lam / (candidate.lam or 1), None, True)
                if said.gap_left < np.inf and (
                    not free or said.gap_left <= 3 * free.gap_left + 1e-3
                ):
                    free, is_pinned = said, True
            if free and (self._says_more(free) if is_pinned else self._is_borne_out(free, is_base)):
                yield free
        if candidate.mistakes:
            is_one = free and _near(free, 1, 0.001)
            yield (
                replace(free, is_fitted=False)
                if free and is_one
                else self._fit(candidate, 1, None, False)
            )
        if not (candidate.is_own and candidate.may_be_scaled and candidate.strengths.total.any()):
            return
        if is_base or not free or free.gap_left < np.inf:
            for each in known:
                if free and _near(free, each.ratio, each.leeway):
                    off = abs(np.log(free.ratio / each.ratio))
                    yield replace(
                        free, multiple=each, is_fitted=False, whole_gap=free.whole_gap + off
                    )
                elif not is_pinned:
                    yield self._fit(candidate, each.ratio, each, False)
        if is_base and not is_pinned:
            if (unpenalised := self._fit(candidate, 0.0, None, True)).gap_left < np.inf or free:
                yield unpenalised
            else:
                yield self._fit(candidate, self._zeroing_ratio(), None, True)

    def _says_more(self, fit: _Trial) -> bool:
        """An estimator that says it used the model's own penalty has not used another."""
        return not (fit.candidate.is_own and np.isclose(fit.ratio, 1, rtol=1e-3))

    def _is_borne_out(self, fit: _Trial, is_base: bool) -> bool:
        """Another shape than the model's needs more terms than it has numbers to adjust."""
        enough = is_base or self._count_free_coefficients(fit.candidate) >= (
            2 if fit.gap_left <= 1e-6 else 3
        )
        return enough and fit.gap_left <= MOST_LEFT

    def _zeroing_ratio(self) -> float:
        """The least multiple that holds every penalised term at its centre."""
        reference, own = self.reference, self.reference.strengths
        rows, linear = reference.rows, reference.linear_predictor(reference.fit(own.times(1e30)))
        pulls = np.abs(rows.terms(rows.gradient(rows.gradients(linear)))) * reference.scales
        return float((pulls[..., own.l1 > 0] / own.l1[own.l1 > 0]).max(initial=1) * (1 + 1e-9))

    def _trials(self) -> dict[Suspicion, _Trial]:
        """Return every candidate penalty's trials that fit at all, the nearest first."""
        known = [
            m for m in multiples(self.reference, self.answer.values) if abs(m.ratio - 1) > 1e-3
        ]
        # An estimator whose penalty can be read has none on its intercept.
        tried = (
            s
            for s in candidate_penalties(self.reference)
            if self._own_lam is None or not s.adds_intercept
        )
        fits = [
            fit
            for candidate in tried
            for fit in self._fits_of(candidate, known)
            if fit.gap_left < np.inf
        ]

        def rank(fit: _Trial) -> tuple[bool, float, int]:
            cause = fit.mistakes[0].cause if fit.mistakes else "other-penalty"
            return cause == "unknown", max(fit.whole_gap, 1e-9), CAUSES.index(cause)

        return {self._suspicion(fit): fit for fit in sorted(fits, key=rank)}

    @property
    def _ran_out(self) -> bool:
        fitted = self.answer.fitted
        steps, most = (getattr(fitted, name, None) for name in ("n_iter_", "max_iter"))
        return steps is not None and most is not None and bool(np.max(steps) >= most)

    def _as_declared(self) -> list[Suspicion]:
        """An estimator that used another penalty, and then stopped short of that one's optimum."""
        reference, lam = self.reference, self._own_lam
        if lam is None or not reference.lam or np.isclose(lam, reference.lam, rtol=1e-3):
            return []
        words = "Its solver also stopped short of that optimum: tighten its tolerance."
        candidate = CandidatePenalty(
            reference.strengths, (Mistake("stopped-early", words),), reference.lam
        )
        found = self._fit(candidate, lam / reference.lam, None, True)
        if not (self._ran_out or found.whole_gap <= max(0.2, min(2 * self.gap, 0.5))):
            return []
        for each in multiples(reference, self.answer.values):
            if _near(replace(found, gap_left=0), each.ratio, each.leeway):
                return [self._suspicion(replace(found, multiple=each, is_fitted=False))]
        return [self._suspicion(found)]

    def _suspicion(self, best: _Trial) -> Suspicion:
        """Put a trial into words."""
        own = self.reference.lam
        causes = ["other-penalty"] * best.is_fitted + [mistake.cause for mistake in best.mistakes]
        is_multiple = best.is_fitted or best.multiple is not None
        sentences = [self._headline(best)] if is_multiple else []
        if best.is_fitted and best.candidate.is_own:
            sentences.append(f"Use lam = {rounded(own)}." if own else "Use the model's penalty.")
        elif best.is_fitted:
            is_penalised = self.reference.strengths.total.any()
            sentences.append(
                "The model's penalty is of another kind." if is_penalised else "The model has none."
            )
        sentences += [mistake.words for mistake in best.mistakes]
        sentences += [f"So '{cause}' applies too." for cause in causes[1:]]
        where = f" at lam = {rounded(best.lam)}" if best.lam and best.multiple else ""
        as_well = "".join(
            f"It fits '{s.cause}' as well{where}: {s.words}" for s in best.mistakes[:1]
        )
        found = Diagnosis(causes[0], " ".join(sentences), best.lam if is_multiple else None)
        return Suspicion(found, best.gap_left, best.cost, tuple(causes), as_well)

    def _headline(self, fit: _Trial) -> str:
        reference, strengths = self.reference, fit.candidate.strengths
        if not fit.ratio:
            return "This is the fit with no penalty."
        if fit.lam is None:
            return f"This is the mode at {rounded(fit.ratio)} times the model's penalty."
        l1, l2 = (each[reference.intercepts :].any() for each in (strengths.l1, strengths.l2))
        kind = "the elastic net" if l1 and l2 else "the lasso" if l1 else "ridge"
        if not reference.routes.family.is_least_squares:
            penalty = "an L1 and L2" if l1 and l2 else "an L1" if l1 else "an L2"
            kind = f"{reference.routes.family.noun} with {penalty} penalty"
        where = f"lam = {rounded(fit.lam)}"
        if not self._count_free_coefficients(fit.candidate):
            where += ", or any other that leaves no coefficient"
        own = f", and the model's penalty is {rounded(reference.lam)}" if reference.lam else ""
        return f"This is {kind} at {where}{own if fit.candidate.is_own else ''}."

    def _excess(self, terms: Floats) -> float:
        """Of the objective over its least value."""
        reference, own = self.reference, self.reference.strengths
        return (
            reference.loss(terms)
            + own.at(terms)
            - reference.loss(reference.mode)
            - own.at(reference.mode)
        )

    def _as_posterior_mean(self) -> Diagnosis | None:
        reference, answer, routes = self.reference, self.answer, self.reference.routes
        terms = reference.completed(answer.values)
        is_symmetric = routes.family.is_least_squares and not reference.strengths.l1.any()
        is_symmetric &= not scalar_moves_mode(routes.model)
        is_held = np.any((reference.strengths.l1 > 0) & (terms == reference.strengths.centres))
        if is_symmetric or (is_held and not answer.allowance.any()):
            return None
        if not self._excess(terms) <= reference.sigma**2 * (10 + 10 * terms.size):
            return None
        sampling = Sampling("direct" if routes.direct else "nuts", 2000, 4, 0)
        try:
            samplers.check(routes, reference.estimate, sampling)
            draws = samplers.draw(routes, reference.estimate, sampling).chains.pooled().terms
        except BayeslinError:
            return None

        def distance(point: Floats) -> float:
            identified = routes.family.identified
            scores = identified(answer.values - point, 0) / identified(draws, 1).std(axis=0)
            scores = scores[..., reference.intercepts :]
            return float(np.sqrt(np.mean(scores**2)))

        # In posterior sds: a mean of 100 effective draws is off by about 0.1.
        from_mean, from_mode = distance(draws.mean(axis=0)), distance(reference.mode)
        if from_mean > min(0.15, from_mode):
            return None
        if answer.is_draws or from_mean <= from_mode / 2:
            return Diagnosis("posterior-mean", POSTERIOR_MEAN)
        also = "The two are so close here that it fits 'stopped-early' as well."
        return Diagnosis("posterior-mean", f"{POSTERIOR_MEAN} {also}")

    def _unexplained(self) -> Diagnosis:
        reference, answer = self.reference, self.answer
        if answer.extra_intercept:
            return Diagnosis("unknown", "It has an intercept, and the model has none.")
        flipped = replace(answer, values=-answer.values)
        is_binary = (
            reference.routes.family.has_classes or reference.routes.problem.trials is not None
        )
        if is_binary and reference.gap(flipped, reference.mode) <= reference.tol:
            return Diagnosis("unknown", "It has every sign reversed: it models the other class.")
        for pair in combinations(range(len(answer.values) * reference.by_class), 2):
            swapped = answer.values.copy()
            swapped[[*pair]] = swapped[[*pair[::-1]]]
            if reference.gap(replace(answer, values=swapped), reference.mode) <= MOST_LEFT:
                classes = listing(reference.routes.problem.classes[k] for k in pair)
                return Diagnosis("unknown", f"It has the rows of {classes} the other way round.")
        if self._is_reordered():
            return Diagnosis("unknown", "It has the right numbers in another order. See the table.")
        slopes = replace(answer, values=np.where(reference.spreads, answer.values, np.nan))
        if (
            reference.gap(slopes, reference.mode) <= reference.tol / 10
            and self.gap > 10 * reference.tol
        ):
            words = "Its coefficients are right, and its intercept is not."
            return Diagnosis("unknown", f"{words} If the columns were centred, undo that in it.")
        level = null_predictor(reference.routes.problem, reference.routes.family)
        null = np.multiply.outer(level, reference.spreads == 0)
        excess = self._excess(reference.completed(answer.values))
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
            "iterative solver has converged." + _OTHER_MODELS_OF_CLASSES * reference.by_class,
        )

    def _is_reordered(self) -> bool:
        given = ~np.isnan(self.answer.values)
        ours, theirs = self.reference.mode[given], self.answer.values[given]
        slack = self.answer.allowance[given][np.argsort(theirs)]
        return bool(
            np.all(np.abs(np.sort(ours) - np.sort(theirs)) <= slack + 1e-4 * np.abs(np.sort(ours)))
        )


def _near(free: _Trial | None, ratio: float, leeway: float) -> bool:
    if free is None or not (free.gap_left < np.inf and free.ratio):
        return False
    return bool(abs(np.log(free.ratio / ratio)) <= leeway)


NEAR = "It is near the mode, and the optimum of no other penalty that was tried."
TIGHTEN = "Tighten its solver's tolerance, allow more iterations, or scale the columns."
_OR_ROWS = "A fit to slightly different rows, such as a training set, would look the same."
_OTHER_MODELS_OF_CLASSES = (
    " A penalty on contrasts with one class, or a separate fit of each class against the rest, is "
    "another model."
)
POSTERIOR_MEAN = (
    "This is the posterior's mean, and the estimate is its mode. They differ where the posterior "
    "is skewed, and under a Laplace prior only the mode has exact zeros. Neither is wrong: "
    "compare a penalised fit with the mode."
)
