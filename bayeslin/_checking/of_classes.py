"""A multinomial model, made ready to judge answers and to name their mistakes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from bayeslin._bayes.records import Sampling
from bayeslin._checking import class_answers, diagnosis
from bayeslin._checking.answers import Answer
from bayeslin._checking.diagnosis import Diagnosis
from bayeslin._checking.examiner import AT_DEFAULTS, NO_INTERCEPT, why_stalled
from bayeslin._checking.of_estimator import OfEstimator
from bayeslin._checking.omissions import omission
from bayeslin._checking.result import Check
from bayeslin._checking.shapes import Shape, multiples, shapes
from bayeslin._checking.subject import MOST_ROUNDING, Subject
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, listing, rounded
from bayeslin._core.parameters import ClassCoefficients
from bayeslin._likelihoods.multinomial import Multinomial


@dataclass(frozen=True, eq=False)
class ClassSubject(Subject):
    """Modes and answers are classes by terms. The penalty and the spreads are by term."""

    likelihood: Multinomial

    @cached_property
    def spreads(self) -> Floats:
        return np.append(np.zeros(self.first), self.likelihood.scaling.spread)

    def gap(self, answer: Answer, reference: Floats, size: float | None = None) -> float:
        """In what the probabilities show: each class against the average of all of them."""
        first, size = self.first, size or self.size
        miss = answer.values - reference
        miss, allowance = miss - miss.mean(axis=0), answer.allowance + answer.allowance.mean(axis=0)
        spreads = self.spreads[first:]
        if not answer.is_draws:
            allowance[:, first:] = np.minimum(allowance[:, first:], MOST_ROUNDING * size / spreads)
        gap = ((np.abs(miss) - allowance)[:, first:] * spreads).max(initial=0) / size
        shift = answer.extra_intercept
        if first and not np.isnan(miss).any():
            shift = float((np.abs(miss @ self.means) - allowance @ np.abs(self.means)).max())
        return float(max(gap, shift / max(size, 1)))

    def shared_shift(self, answer: Answer) -> float:
        """What all the classes share beyond the mode's, which only the penalty sees."""
        values, first = np.nan_to_num(answer.values), self.first
        if answer.is_draws or not values.any(axis=1).all():  # Contrasts with a class have none.
            return 0.0
        given = ClassCoefficients(values[:, first:], values[:, 0] if first else None)
        shift = np.abs(self.likelihood.settled(given).terms - self.mode).mean(axis=0)
        return float(((shift - 2 * answer.allowance.max(axis=0)) * self.spreads).max() / self.size)


class OfClasses(OfEstimator):
    subject_kind = ClassSubject
    subject: ClassSubject

    def gathered(self, answers: dict[str, Any]) -> dict[str, Any]:
        """A file with a row for each class is one answer."""
        is_matrix = all(len(each) <= len(self.layout.names) for each in answers.values())
        return {"answer": answers} if is_matrix and len(answers) > 1 else answers

    def judge(self, answer: Any) -> Check:
        return self._judged(class_answers.read(answer, self.layout))

    def judge_find_map(self) -> Check:
        from bayeslin._bayes.optimiser import run_find_map  # Loads PyMC.

        found = run_find_map(self.subject.likelihood.model())
        return self._judged(class_answers.read(found, self.layout), stalled=True)

    def _judged(self, given: Answer, stalled: bool = False) -> Check:
        subject, found = self.subject, None
        kept = {name: getattr(given, name)[:, subject.kept] for name in ("values", "allowance")}
        answer = replace(given, **kept)
        gap, shift = subject.gap(answer, subject.mode), subject.shared_shift(answer)
        if gap > self.tol:
            found = why_stalled(subject) if stalled else _diagnosis(subject, answer, gap)
        elif shift > 10 * self.tol:
            words = (
                "It gives the right probabilities, but its classes share a shift that raises the "
                "penalty. Take that off, or give contrasts with one class."
            )
            gap, found = shift, Diagnosis("unknown", words)
        notes = [*self.facts["warnings"], *given.notes]
        notes += [NO_INTERCEPT] if np.isnan(given.values).any() else []
        # Shown with the mode's own shift, so that the two columns can be read side by side.
        mode = self.mode.reshape(given.values.shape)
        shown = given.values - (given.values - mode).mean(axis=0) * (shift <= 10 * self.tol)
        if not np.allclose(shown, given.values, 0, 0.01 * np.abs(mode).max(), equal_nan=True):
            notes.append("The table shifts the answer's classes together, which changes nothing.")
        else:
            shown = given.values
        table = subject.likelihood.labels().assign(mode=self.mode, answer=shown.ravel())
        more = {"_author": AT_DEFAULTS} if stalled else {}
        return self._check(gap, found, subject.lam, table=table, warnings=tuple(notes), **more)


def _diagnosis(subject: ClassSubject, answer: Answer, gap: float) -> Diagnosis:
    limit = min(diagnosis.MOST_LEFT_IF_FITTED, diagnosis.SHARE_LEFT * gap)
    if words := omission(subject.likelihood, lambda fit: subject.gap(answer, fit.terms) <= limit):
        return Diagnosis("unknown", words)
    for pair in combinations(range(len(answer.values)), 2):
        swapped = answer.values.copy()
        swapped[[*pair]] = swapped[[*pair[::-1]]]
        if subject.gap(replace(answer, values=swapped), subject.mode) <= limit:
            classes = listing(subject.likelihood.problem.classes[k] for k in pair)
            return Diagnosis("unknown", f"It has the rows of {classes} the other way round.")
    fits = list(_suspicions(subject, answer))
    least = min((left for left, _ in fits), default=np.inf)
    if close := [found for left, found in fits if left <= min(limit, 3 * least + 1e-6)]:
        named = {each.cause: each for each in close[1:] if each.cause != "other-penalty"}
        named.pop(close[0].cause, None)
        also = "".join(f" It fits '{k}' as well: {each.explanation}" for k, each in named.items())
        return replace(close[0], explanation=close[0].explanation + also)
    if _is_posterior_mean(subject, answer):
        return Diagnosis("posterior-mean", diagnosis.POSTERIOR_MEAN)
    if gap <= 0.05 and not answer.is_draws:
        return Diagnosis("stopped-early", f"{diagnosis.NEAR} {diagnosis.TIGHTEN}")
    return Diagnosis(
        "unknown",
        "It is the optimum of no penalty that was tried. A penalty on contrasts with one class, or "
        "a separate fit of each class against the rest, is another model. Check too that both have "
        "the same rows, classes and columns.",
    )


def _left(subject: ClassSubject, answer: Answer, shape: Shape, ratio: float) -> float:
    if shape.units is not None:
        values = answer.values / shape.units
        values[:, : subject.first] = np.nan
        answer = replace(answer, values=values, allowance=answer.allowance / shape.units)
    with suppress(BayeslinError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        return subject.gap(answer, subject.fit(shape.strengths.times(ratio)))
    return 1e9


def _suspicions(subject: ClassSubject, answer: Answer) -> Iterator[tuple[float, Diagnosis]]:
    """With the gap that each leaves. Those that name a slip come first."""
    own, *others = shapes(subject)
    has_penalty = own.strengths.total.any()

    def headline(shape: Shape, ratio: float) -> tuple[str, float | None]:
        if shape.lam is None:
            return f"This is the mode at {rounded(ratio)} times the model's penalty.", None
        kind = (
            ""
            if shape.is_own
            else " an L1 penalty of"
            if shape.strengths.l1.any()
            else " an L2 penalty of"
        )
        return f"This is the fit at{kind} lam = {rounded(ratio * shape.lam)}.", ratio * shape.lam

    for each in multiples(subject, answer.values) if has_penalty else ():
        words, lam = headline(own, each.ratio)
        found = Diagnosis(each.slip.cause, f"{words} {each.slip.words}", lam)
        yield _left(subject, answer, own, each.ratio), found
    for shape in sorted((each for each in others if each.slips), key=lambda each: len(each.slips)):
        words = " ".join(slip.words for slip in shape.slips)
        yield _left(subject, answer, shape, 1), Diagnosis(shape.slips[0].cause, words)
    advice = f"Use lam = {rounded(subject.lam)}." if subject.lam else "Use the model's penalty."
    if has_penalty:
        words = f"This is the fit with no penalty. {advice}"
        yield _left(subject, answer, own, 0), Diagnosis("other-penalty", words, 0.0)
    for shape in [own] * bool(has_penalty) + [each for each in others if not each.is_own]:
        ratio = _implied_ratio(subject, answer, shape)
        words, lam = headline(shape, ratio)
        words += f" {advice}" if shape.is_own else " The model's is of another kind."
        yield _left(subject, answer, shape, ratio), Diagnosis("other-penalty", words, lam)


def _implied_ratio(subject: ClassSubject, answer: Answer, shape: Shape) -> float:
    """The multiple whose optimum is nearest, sought from one that leaves next to nothing down."""
    exact, own, first = Answer.exact(answer.values), shape.strengths, subject.first
    sizes = own.l1 / np.where(subject.spreads, subject.spreads, 1)
    sizes += own.l2 / np.where(subject.spreads, subject.spreads, 1) ** 2
    sizes = sizes[first:][sizes[first:] > 0] if sizes[first:].any() else sizes[:1]
    largest = 10 * subject.likelihood.problem.total_weight / sizes.min()
    logs = np.linspace(np.log(largest), np.log(1e-3 / sizes.max()), 16)
    best = int(np.argmin([_left(subject, exact, shape, np.exp(at)) for at in logs]))
    bounds = logs[[min(best + 1, len(logs) - 1), max(best - 1, 0)]]
    found = minimize_scalar(
        lambda at: _left(subject, exact, shape, np.exp(at)), bounds=bounds, options={"xatol": 1e-6}
    )
    return float(np.exp(found.x))


def _is_posterior_mean(subject: ClassSubject, answer: Answer) -> bool:
    chains = subject.likelihood.nuts(subject.estimate, Sampling("nuts", 1000, 2, 0)).chains
    draws, first = chains.pooled().terms, subject.first
    sd = (draws - draws.mean(axis=1, keepdims=True)).std(axis=0)

    def distance(point: Floats) -> float:
        miss = answer.values - point
        return float(np.sqrt(np.mean(((miss - miss.mean(axis=0)) / sd)[:, first:] ** 2)))

    return distance(draws.mean(axis=0)) <= min(0.15, distance(subject.mode) / (2 - answer.is_draws))
