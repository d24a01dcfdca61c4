"""Read the priors that --prior gives. They are parsed, never evaluated as code."""

import re
from collections.abc import Sequence
from dataclasses import fields

from bayeslin._core.errors import BayeslinError
from bayeslin._estimators.by_name import EVERY
from bayeslin._priors.base import KINDS, StatedPrior, supported

# This matches "bmi=Normal(0, 2)". The name, a prefix such as "pm." and the numbers are optional.
_FORM = re.compile(
    r"(?:(?P<name>.*?)\s*[=~]\s*)?(?:[a-z]+\.)*(?P<family>[A-Za-z_-]+)\s*(?:\((?P<numbers>[^()]*)\))?",
    re.DOTALL,
)


def parsed(texts: Sequence[str]) -> dict[str, StatedPrior]:
    """Parse texts such as "bmi=Normal(0, 2)" into a dict from name to prior.

    A prior without a name applies to every coefficient.
    """
    priors = {}
    for text in texts:
        if not (parts := _FORM.fullmatch(text.strip())):
            raise BayeslinError(
                f"Cannot read the prior '{text}'. Write it as \"bmi=Normal(0, 2)\". {supported()}"
            )
        if (name := parts["name"] or EVERY) in priors:
            raise BayeslinError(f"'{name}' has two priors. Give it one.")
        priors[name] = _prior(parts["family"], parts["numbers"] or "")
    return priors


def _prior(family: str, numbers: str) -> StatedPrior:
    """Build a prior from its family's name and the text between its brackets.

    Every parameter must be given, by position or by name.
    """
    kinds = {name.casefold(): kind for name, kind in KINDS.items()}
    if not (kind := kinds.get(re.sub("[_-]", "", family).casefold())):
        raise BayeslinError(f"There is no prior '{family}'. {supported()}")
    names = [field.name for field in fields(kind)]
    given = [each.rpartition("=") for each in numbers.replace("−", "-").split(",") if each.strip()]
    try:
        by_position = [float(value) for name, _, value in given if not name]
        by_name = {name.strip(): float(value) for name, _, value in given if name}
        # PyMC's defaults would let Normal(2) pass for an sd of 2.
        is_complete = len(given) == len(names) and by_name.keys() == set(names[len(by_position) :])
    except ValueError:
        is_complete = False
    if not is_complete:
        raise BayeslinError(
            f"{kind.__name__}({numbers}) must have the form {kind.__name__}({', '.join(names)}), "
            f"with plain numbers and decimal points. {supported()}"
        )
    return kind(*by_position, **by_name)
