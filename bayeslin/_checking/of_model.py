"""The examiner for a PyMC or Bambi model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._checking import answers
from bayeslin._checking.answers import Answer, AnswerLayout, Slot
from bayeslin._checking.examiner import LinearExaminer
from bayeslin._checking.reference import ReferenceFit
from bayeslin._checking.result import Check
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import count, rounded
from bayeslin._linear.routes import LinearRoutes
from bayeslin._model.model import scalar_in
from bayeslin._reading import equivalents
from bayeslin._reading.model import ReadModel
from bayeslin._reading.variables import ModelVariable


class OfModel(LinearExaminer):
    """An examiner that reads a PyMC or Bambi model, and judges answers against its exact mode."""

    def __init__(self, model: Any, tol: float) -> None:
        """Find a PyMC or Bambi model's exact mode, against which users' coefficients are checked.

        This also works out the penalty that its priors amount to, and the estimator and other
        libraries' calls that have the same optimum. `tol` is the largest scaled difference that
        agrees.
        """
        reading = ReadModel.of(model)
        routes, solution = reading.solved
        problem = routes.problem
        estimate = solution.estimate
        intercepts = int(routes.problem.fit_intercept)
        self.reading, self.tol, self.column_shift = reading, tol, reading.column_shift
        self.mode, sigma = reading.terms(routes, estimate), float(scalar_in(routes.model, estimate))
        penalty = reading.penalty(sigma)
        l1, l2, centres = penalty.to_numpy().T
        factored = equivalents.factored(l1[intercepts:], l2[intercepts:], centres[intercepts:])
        lam = factored.penalty.lam if factored and factored.is_even else None
        self.reference = ReferenceFit(routes, estimate, sigma, lam, tol, bool(solution.ambiguity))
        notes = [*reading.notes, *solution.notes, *filter(None, [solution.ambiguity])]
        # Other libraries leave the intercept unpenalised, so measure what its prior changes.
        if (l1 + l2)[:intercepts].any():
            own = self.reference.strengths
            flat_intercept = replace(own, l1=np.append(0, own.l1[1:]), l2=np.append(0, own.l2[1:]))
            intercept_prior_gap = self.reference.gap(
                Answer.exact(self.reference.fit(flat_intercept)), self.reference.mode
            )
            if intercept_prior_gap < 1e-10:
                l1, l2 = np.append(0, l1[1:]), np.append(0, l2[1:])
            elif factored:
                notes.append(
                    "Those libraries put no prior on the intercept, so their calls land a gap of "
                    f"{intercept_prior_gap:.1e} from the mode."
                )
        point = reading.point(self._reported(self.mode), sigma)
        self.layout = _layout(reading, sigma)
        self.facts = {
            "map": reading.by_name(point),
            "penalty": penalty,
            "estimator": equivalents.estimator_with(routes, l1, l2, centres, sigma),
            "calls": equivalents.calls(routes, factored, False) if factored else {},
            "warnings": tuple(notes),
            "_heading": _heading(reading, routes, factored, sigma, problem.rows),
        }

    def judge(self, answer: Any) -> Check:
        """Say whether a user's coefficients are the model's mode, and if not, name the mistake.

        If the model rescales a variable without naming the result, a bare vector may hold either
        the coefficients or the variable's own values. It agrees if either reading does.
        """
        result, variables = super().judge(answer), self.reading.variables
        if (
            result.agrees
            or all(v.name for v in variables)
            or not isinstance(answer, list | tuple | np.ndarray)
        ):
            return result
        given = answers.read(answer, self.layout)
        parts = zip(variables, self.reading.parts(given.values), strict=True)
        as_free = {(v.name or v.free.name): part for v, part in parts if not np.isnan(part).any()}
        other = super().judge(as_free)
        return other if other.agrees else result

    def judge_find_map(self) -> Check:
        return self._from_find_map(self.reading.model)


def _heading(
    reading: ReadModel, routes: LinearRoutes, factored: Any, sigma: float, rows: int
) -> str:
    """Return the sentence that describes the model's family, response, penalty and sigma.

    It opens the printed result of `check`. `factored` is the priors' penalty as one lam times a
    factor for each column, or None if they have no such form.
    """
    penalty = "a penalty for each term"
    if factored and factored.is_even:
        kind = "L1" if factored.penalty.l1 else "L2"
        penalty = f"an {kind} penalty of lam = {rounded(factored.penalty.lam)}"
        penalty = penalty if factored.penalty.lam else "no penalty"
    noise = ""
    if routes.family.scalar:
        noise = f", at sigma = {rounded(sigma)}" + " (its joint mode)" * bool(reading.noise.inputs)
    return (
        f"The model is {routes.family.noun} of '{reading.observed}' on {count(rows, 'row')}, with "
        f"{penalty}{noise}."
    )


def _layout(reading: ReadModel, sigma: float) -> AnswerLayout:
    """Return the names and the order in which an answer may give a PyMC model's coefficients.

    `sigma` converts a non-centred variable to coefficients if the answer has no sigma of its own.
    An answer is the values that a user wants checked against that model's mode.
    """
    problem, noise = reading.routes.problem, reading.noise
    names, slots = list(reading.routes.layout.labels().index), {}

    def convert(variable: ModelVariable, values: Floats, answer_sigma: Any) -> Floats:
        return variable.coefficients(values, sigma if answer_sigma is None else answer_sigma)

    parts = reading.parts(np.arange(len(names)))
    for variable, places in zip(reading.variables, parts, strict=True):
        labels = variable.labels(reading.model)
        slots[variable.free.name] = Slot(places.tolist(), partial(convert, variable), labels)
        if variable.name not in ("", variable.free.name):
            slots[variable.name] = Slot(places.tolist(), labels=labels)
    # In a vector, an intercept that is a variable of its own comes first. One that is a column of
    # ones keeps that column's position.
    is_separate = not problem.fit_intercept or any(part.tolist() == [0] for part in parts)
    order = list(range(len(names))) if is_separate else np.argsort(reading.order).tolist()
    layout = AnswerLayout(names, problem.fit_intercept, slots, order, classes=problem.classes)
    return replace(layout, noise=(noise.variable.name, noise.sigma)) if noise.inputs else layout
