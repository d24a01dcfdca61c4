"""The solver for each likelihood."""

from importlib import import_module
from typing import cast

from bayeslin._core.problem import Problem
from bayeslin._solvers.solution import Solution, Solver


def solver_for(problem: Problem) -> Solver:
    return cast(Solver, import_module(f"bayeslin._solvers.{problem.likelihood}"))


def solve(problem: Problem) -> Solution:
    return next(solver_for(problem).solutions(problem, [problem.penalty.lam]))
