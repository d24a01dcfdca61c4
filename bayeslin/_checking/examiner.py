"""A model made ready to judge any number of answers."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._checking import answers
from bayeslin._checking.answers import Answer, Layout
from bayeslin._checking.diagnosis import Diagnosis, Inquiry
from bayeslin._checking.result import Check
from bayeslin._checking.subject import Subject
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError

if TYPE_CHECKING:
    pass

AT_DEFAULTS = "What pm.find_MAP finds at its defaults"


class Examiner(ABC):
    """`facts` are the fields of a `Check` that do not depend on the answer."""

    facts: dict[str, Any]
    tol: float
    layout: Layout

    @abstractmethod
    def judge(self, answer: Any) -> Check: ...

    @abstractmethod
    def judge_find_map(self) -> Check: ...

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
    subject: Subject
    # By row of the table: the mode, and what Bambi took off each column.
    mode: Floats
    column_shift: Floats

    def _reported(self, terms: Floats, sign: int = -1) -> Floats:
        """With the intercept for the columns as the user has them; or, with sign 1, back again."""
        moved, first = terms.copy(), self.subject.first
        moved[:first] += sign * self.column_shift @ terms[first:]
        return moved

    def judge(self, answer: Any) -> Check:
        given = answers.read(answer, self.layout)
        allowance, first = given.allowance.copy(), self.subject.first
        allowance[:first] += np.abs(self.column_shift) @ allowance[first:]
        return self._judged(
            replace(given, values=self._reported(given.values, 1), allowance=allowance)
        )

    def _judged(self, given: Answer, stalled: bool = False) -> Check:
        subject, kept = self.subject, self.subject.kept
        parts = {name: getattr(given, name)[kept] for name in ("values", "allowance", "coarse")}
        answer, found = replace(given, **parts), None
        gap = subject.gap_to_mode(answer)
        # A constant column has no sd to weigh its coefficient by.
        strays = (np.abs(given.values - self.mode) - given.allowance)[~kept]
        if (stray := strays.max(initial=0) / subject.size) > max(
            gap, self.tol
        ) and subject.is_unique:
            words = "It gives weight to a constant column, which the model leaves to the intercept."
            gap, found = stray, Diagnosis("unknown", words)
        elif not gap <= self.tol:
            found = _stalled(subject) if stalled else Inquiry(subject, answer, gap).diagnosis()
        table = subject.likelihood.labels().assign(
            mode=self._reported(self.mode), answer=self._reported(given.values)
        )
        more: dict[str, Any] = {
            "table": table.join(self.facts["penalty"].loc[:, lambda p: p.any()])
        }
        if stalled:
            more["_author"] = AT_DEFAULTS
        elif given.is_draws:
            more["_author"] = "Allowing for Monte Carlo error, the mean of the draws"
        if not (found or subject.is_unique):
            note = "The mode is not unique, so fitted values and penalties are compared."
            more["warnings"] = (*self.facts["warnings"], note)
        return self._check(gap, found, subject.lam, **more)

    def _from_find_map(self, model: Any) -> Check:
        from bayeslin._bayes.optimiser import run_find_map  # Loads PyMC.

        try:
            given = answers.read(run_find_map(model), self.layout)
        except (BayeslinError, FloatingPointError, RuntimeError) as error:
            raise BayeslinError(
                f"pm.find_MAP fails on this model at its defaults ({str(error).splitlines()[0]}). "
                "Give an answer to check instead."
            ) from error
        return self._judged(given, stalled=True)


def _stalled(subject: Subject) -> Diagnosis:
    words = "Its optimiser stopped early, or on another peak. Centre and scale the data"
    if subject.strengths.l1.any():
        words = "Its optimiser needs a smooth density, and stalls at a Laplace prior's kink"
    return Diagnosis("stopped-early", f"{words}. The exact mode is in this result's `map`.")
