"""A model made ready to judge any number of answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._checking import answers
from bayeslin._checking.answers import Answer, AnswerLayout
from bayeslin._checking.diagnosis import Diagnosis
from bayeslin._checking.inquiry import Inquiry
from bayeslin._checking.reference import ReferenceFit
from bayeslin._checking.result import Check
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, rounded

NO_INTERCEPT = "The answer has no intercept, so only its coefficients are judged."
AT_DEFAULTS = "What pm.find_MAP finds at its defaults"


class Examiner(ABC):
    """`facts` are the fields of a `Check` that do not depend on the answer."""

    facts: dict[str, Any]
    tol: float
    layout: AnswerLayout

    @abstractmethod
    def judge(self, answer: Any) -> Check: ...

    @abstractmethod
    def judge_find_map(self) -> Check: ...

    def gathered(self, answers: dict[str, Any]) -> dict[str, Any]:
        """By label, the answers that a file's rows or columns make."""
        return answers

    def _check(self, gap: float, found: Diagnosis | None, lam: float | None, **more: Any) -> Check:
        verdict: dict[str, Any] = {
            "agrees": True,
            "implied_lam": lam,
            "cause": None,
            "explanation": None,
        }
        if found:
            verdict = {"agrees": False, **vars(found)}
        return Check(**(self.facts | verdict | more), gap=float(gap))


class LinearExaminer(Examiner):
    reference: ReferenceFit
    # By row of the table: the mode, and what Bambi took off each column.
    mode: Floats
    column_shift: Floats

    def _reported(self, terms: Floats, sign: int = -1) -> Floats:
        """With the intercept for the columns as the user has them; or, with sign 1, back again."""
        moved, intercepts = terms.copy(), self.reference.intercepts
        moved[:intercepts] += sign * self.column_shift @ terms[intercepts:]
        return moved

    def judge(self, answer: Any) -> Check:
        given = answers.read(answer, self.layout)
        allowance, intercepts = given.allowance.copy(), self.reference.intercepts
        allowance[:intercepts] += np.abs(self.column_shift) @ allowance[intercepts:]
        return self._judged(
            replace(given, values=self._reported(given.values, 1), allowance=allowance)
        )

    def _over_kept_columns(self, given: Answer) -> tuple[Answer, float]:
        """And the gap in the constant columns, which have no sd to weigh their coefficients by."""
        reference = self.reference
        kept = self.reference.kept
        problem = self.reference.routes.problem
        parts = {name: getattr(given, name)[kept] for name in ("values", "allowance", "coarse")}
        misses, allowance = (given.values - self.mode)[~kept], given.allowance[~kept]
        if given.is_draws:  # Draws far wider than the posterior must not excuse themselves.
            parts["allowance"] = np.minimum(parts["allowance"], reference.rough_sd)
        if reference.strengths.total.any():
            return replace(given, **parts), (np.abs(misses) - allowance).max(
                initial=0
            ) / reference.size
        # With no penalty, a column of ones is as good as the intercept.
        if reference.intercepts and misses.any() and problem.constants is not None:
            parts["values"][0] = np.nan_to_num(parts["values"][0]) + problem.constants @ misses
            parts["allowance"][0] += np.abs(problem.constants) @ allowance
        return replace(given, **parts), 0.0

    def _judged(self, given: Answer, stalled: bool = False) -> Check:
        reference, (answer, stray) = self.reference, self._over_kept_columns(given)
        gap, found = reference.gap_to_mode(answer), None
        if stray > max(gap, self.tol):
            words = "It gives weight to a constant column, which the model leaves to the intercept."
            gap, found = stray, Diagnosis("unknown", words)
        elif not gap <= self.tol:
            found = (
                why_stalled(reference) if stalled else Inquiry(reference, answer, gap).diagnosis()
            )
        is_theirs = type(given.fitted).__module__.startswith("sklearn")
        if (
            found
            and found.implied_lam is not None
            and is_theirs
            and "sklearn" in self.facts["calls"]
        ):
            call = f"In scikit-learn's terms, the model is {self.facts['calls']['sklearn'][:200]}."
            found = replace(found, explanation=f"{found.explanation} {call}")
        shown = {"mode": self._reported(self.mode), "answer": self._reported(given.values)}
        penalty = self.facts["penalty"].loc[:, self.facts["penalty"].any()]
        more: dict[str, Any] = {
            "table": reference.routes.layout.labels().assign(**shown).join(penalty)
        }
        more["warnings"] = (*self.facts["warnings"], *given.notes, *self._limits(answer, stalled))
        if stalled:
            more["_author"] = AT_DEFAULTS
        elif given.is_draws:
            more["_author"] = "Allowing for Monte Carlo error, the mean of the draws"
        return self._check(gap, found, reference.lam, **more)

    def _limits(self, answer: Answer, stalled: bool) -> Iterator[str]:
        """What the verdict does not cover."""
        reference = self.reference
        if np.isnan(answer.values).any():
            yield NO_INTERCEPT
        if (
            answer.sigma
            and not stalled
            and not np.isclose(answer.sigma, reference.scalar, rtol=0.01)
        ):
            yield (
                f"The verdict is about the coefficients. The answer's sigma is "
                f"{rounded(answer.sigma)}, and the model's is {rounded(reference.scalar)}."
            )
        if not reference.is_unique:
            yield "The mode is not unique, so fitted values and penalties are compared."

    def _from_find_map(self, model: Any) -> Check:
        from bayeslin._pymc.optimiser import default_point  # Loads PyMC.

        try:
            given = answers.read(default_point(model), self.layout)
        except (BayeslinError, FloatingPointError, RuntimeError) as error:
            raise BayeslinError(
                f"pm.find_MAP fails on this model at its defaults ({str(error).splitlines()[0]}). "
                "Give an answer to check instead."
            ) from error
        return self._judged(given, stalled=True)


def why_stalled(reference: ReferenceFit) -> Diagnosis:
    words = "Its optimiser stopped early, or on another peak. Centre and scale the data"
    if reference.strengths.l1.any():
        words = "Its optimiser needs a smooth density, and stalls at a Laplace prior's kink"
    return Diagnosis("stopped-early", f"{words}. The exact mode is in this result's `map`.")
