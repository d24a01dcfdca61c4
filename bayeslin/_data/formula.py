"""Formulas through formulaic, which never sees a user's names or labels.

Each column becomes an alias (v0, v1, ...) before parsing, and what is left may hold only
numbers, arithmetic and the functions listed here. So neither a column name nor a formula in
a saved file can run code.
"""

import ast
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import FormulaicError

from bayeslin._core.errors import BayeslinError, listing

_MATHEMATICS = {
    name: getattr(np, name)
    for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
}
_EXPANDING = ("poly", "bs")
FUNCTIONS = (*_MATHEMATICS, "I", "center", "scale", "standardize", *_EXPANDING)
_SYNTAX = (
    *(ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.BinOp),
    *(ast.UnaryOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd),
    *(ast.Compare, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
)
_LARGEST_ORDER = 50
ALIAS = re.compile(r"\bv(\d+)\b")
_NAME = r"`[^`]*`|[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""C\(\s*(?P<category>{_NAME})\s*
            (,\s*((contr\.treatment|Treatment)\()?\s*((base|reference)\s*=\s*)?
             (?P<base>"[^"]*"|'[^']*'|[-\d.]+)\s*(?(3)\)))?\s*\)
    | Q\(\s*(?P<quoted>"[^"]*"|'[^']*')\s*\)
    | (np\.)?(?P<function>[^\W\d][\w.]*\s*(\(|=(?!=)))
    | (?P<number>\d*\.?\d+\.?([eE][-+]?\d+)?|True\b|False\b)
    | (?P<name>{_NAME})
    | (?P<rest>\.)""",
    re.VERBOSE,
)


def with_aliases(
    text: str, alias: Callable[[str, bool, str | None], str], rest: Callable[[], str]
) -> str:
    """Replace each column by `alias(name, as_category, reference)`, and a dot by `rest()`."""

    def replace(token: re.Match[str]) -> str:
        if token["category"]:
            base = token["base"] and token["base"].strip("\"'")
            return alias(token["category"].strip("`"), True, base)
        if token["name"] or token["quoted"]:
            name = token["name"].strip("`") if token["name"] else token["quoted"][1:-1]
            return alias(name, False, None)
        return rest() if token["rest"] else token["function"] or token["number"]

    return _TOKEN.sub(replace, text)


def sides(text: str) -> tuple[str, str]:
    outside = re.sub("`[^`]*`", lambda name: "_" * len(name[0]), text)
    place = outside.find("~")
    if outside.count("~") != 1 or not text[:place].strip() or not text[place + 1 :].strip():
        raise BayeslinError(f"A formula reads 'response ~ a + b', with one '~', not '{text}'.")
    return text[:place].strip(), text[place + 1 :].strip()


def parse(aliased: str) -> Any:
    if "|" in aliased:
        raise BayeslinError("Group effects ('|') are not supported. Bambi fits such models.")
    try:
        formula: Any = Formula(aliased)
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        raise BayeslinError(
            f"The formula cannot be read: {str(error).splitlines()[0].rstrip('.')}. "
            "Put `backticks` around a name that has spaces or symbols."
        ) from error
    for term in formula:
        for factor in term.factors:
            _check(factor.expr)
    return formula


def _check(expression: str) -> None:
    refusal = BayeslinError(
        f"A formula may use only columns, numbers, arithmetic, C() and {listing(FUNCTIONS, 20)}, "
        f"with powers and degrees up to {_LARGEST_ORDER}."
    )
    try:
        nodes = list(ast.walk(ast.parse(expression, mode="eval")))
    except SyntaxError:
        raise refusal from None
    for node in nodes:
        match node:
            case ast.Name(id=name) if name not in FUNCTIONS and not ALIAS.fullmatch(name):
                raise BayeslinError(f"'{name}' is not a known function. {refusal}")
            case ast.Constant(value=value) if not isinstance(value, int | float):
                raise refusal
            case ast.BinOp(op=ast.Pow(), left=base, right=power):
                # Only whole numbers can grow without bound; a column's powers just overflow.
                if not (ALIAS.search(ast.unparse(node)) or (_is_small(base) and _is_small(power))):
                    raise refusal
            case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords) if (
                name in _EXPANDING
            ):
                if not all(map(_is_small, [*args[1:], *(keyword.value for keyword in keywords)])):
                    raise refusal
            case _ if not isinstance(node, _SYNTAX):
                raise refusal


def _is_small(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value in range(_LARGEST_ORDER + 1)


def has_intercept(formula: Any) -> bool:
    return any(str(term) == "1" for term in formula)


def used(formula: Any) -> list[int]:
    return sorted({int(number) for term in formula for number in ALIAS.findall(str(term))})


def widest(formula: Any, widths: Sequence[int]) -> int:
    """About how many columns the formula makes, found without making them."""
    total = 0
    for term in formula:
        product = 1
        for factor in term.factors:
            alias = ALIAS.fullmatch(factor.expr)
            orders = re.findall(r"[=,] ?(\d+)", factor.expr)
            product *= widths[int(alias[1])] if alias else max(map(int, orders), default=1)
        total += product * (str(term) != "1")
    return total


def evaluate(formula: Any, columns: pd.DataFrame, state: dict[str, object]) -> pd.DataFrame:
    """The model matrix without its intercept. What the transforms learn is added to `state`."""
    spec = ModelSpec(formula=formula, transform_state=state, na_action="ignore")
    try:
        with warnings.catch_warnings(action="ignore"):  # The caller names any row that fails.
            matrix = spec.get_model_matrix(columns, context=_MATHEMATICS)
    except (FormulaicError, ValueError, TypeError) as error:
        cause = re.sub(r"`?\bv\d+\b`?", "a column", str(error.__cause__ or error).splitlines()[0])
        raise BayeslinError(
            f"The formula cannot be applied: {cause.rstrip('.')}. Transforms need numeric columns."
        ) from error
    state.update(matrix.model_spec.transform_state)
    return pd.DataFrame(matrix).drop(columns="Intercept", errors="ignore").astype(float)
