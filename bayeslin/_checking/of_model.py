"""A PyMC or Bambi model, made ready to judge answers."""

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
    def __init__(self, model: Any, tol: float) -> None:
        reading = ReadModel.of(model)
        routes, solution = reading.solved
        problem = routes.problem
        estimate = solution.estimate
        intercepts = int(routes.problem.fit_intercept)
        self.reading, self.tol, self.column_shift = reading, tol, reading.column_shift
        self.mode, sigma = reading.terms(routes, estimate), float(scalar_in(routes.model, estimate))
        penalty = reading.penalty(sigma)
        l1, l2, centres = penalty.to_numpy().T
        found = equivalents.factored(l1[intercepts:], l2[intercepts:], centres[intercepts:])
        lam = found.penalty.lam if found and found.is_even else None
        self.reference = ReferenceFit(routes, estimate, sigma, lam, tol, bool(solution.ambiguity))
        notes = [*reading.notes, *solution.notes, *filter(None, [solution.ambiguity])]
        if (l1 + l2)[:intercepts].any():
            own = self.reference.strengths
            free = replace(own, l1=np.append(0, own.l1[1:]), l2=np.append(0, own.l2[1:]))
            moved = self.reference.gap(Answer.exact(self.reference.fit(free)), self.reference.mode)
            if moved < 1e-10:
                l1, l2 = np.append(0, l1[1:]), np.append(0, l2[1:])
            elif found:
                notes.append(
                    "Those libraries put no prior on the intercept, so their calls land a gap of "
                    f"{moved:.1e} from the mode."
                )
        point = reading.point(self._reported(self.mode), sigma)
        self.layout = _layout(reading, sigma)
        self.facts = {
            "map": reading.by_name(point),
            "penalty": penalty,
            "estimator": equivalents.estimator_with(routes, l1, l2, centres, sigma),
            "calls": equivalents.calls(routes, found, False) if found else {},
            "warnings": tuple(notes),
            "_heading": _heading(reading, routes, found, sigma, problem.rows),
        }

    def judge(self, answer: Any) -> Check:
        """Where the model rescales a variable without naming the result, a vector may be either."""
        found, variables = super().judge(answer), self.reading.variables
        if (
            found.agrees
            or all(v.name for v in variables)
            or not isinstance(answer, list | tuple | np.ndarray)
        ):
            return found
        given = answers.read(answer, self.layout)
        parts = zip(variables, self.reading.parts(given.values), strict=True)
        as_free = {(v.name or v.free.name): part for v, part in parts if not np.isnan(part).any()}
        other = super().judge(as_free)
        return other if other.agrees else found

    def judge_find_map(self) -> Check:
        return self._from_find_map(self.reading.model)


def _heading(reading: ReadModel, routes: LinearRoutes, found: Any, sigma: float, rows: int) -> str:
    penalty = "a penalty for each term"
    if found and found.is_even:
        kind = "L1" if found.penalty.l1 else "L2"
        penalty = f"an {kind} penalty of lam = {rounded(found.penalty.lam)}"
        penalty = penalty if found.penalty.lam else "no penalty"
    noise = ""
    if routes.family.scalar:
        noise = f", at sigma = {rounded(sigma)}" + " (its joint mode)" * bool(reading.noise.inputs)
    return (
        f"The model is {routes.family.noun} of '{reading.observed}' on {count(rows, 'row')}, with "
        f"{penalty}{noise}."
    )


def _layout(reading: ReadModel, sigma: float) -> AnswerLayout:
    problem, noise = reading.routes.problem, reading.noise
    names, slots = list(reading.routes.layout.labels().index), {}

    def convert(variable: ModelVariable, values: Floats, theirs: Any) -> Floats:
        return variable.coefficients(values, sigma if theirs is None else theirs)

    parts = reading.parts(np.arange(len(names)))
    for variable, places in zip(reading.variables, parts, strict=True):
        labels = variable.labels(reading.model)
        slots[variable.free.name] = Slot(places.tolist(), partial(convert, variable), labels)
        if variable.name not in ("", variable.free.name):
            slots[variable.name] = Slot(places.tolist(), labels=labels)
    # An intercept that is a variable of its own leads a vector. A column of ones has its place.
    is_separate = not problem.fit_intercept or any(part.tolist() == [0] for part in parts)
    order = list(range(len(names))) if is_separate else np.argsort(reading.order).tolist()
    layout = AnswerLayout(names, problem.fit_intercept, slots, order, classes=problem.classes)
    return replace(layout, noise=(noise.variable.name, noise.sigma)) if noise.inputs else layout
