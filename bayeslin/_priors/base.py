"""What the priors that a user can state share: PyMC's names, and checks of their arguments."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from bayeslin._core import limits
from bayeslin._core.errors import BayeslinError, rounded

# Every class that a user can name, by that name.
KINDS: dict[str, type["StatedPrior"]] = {}


@dataclass(frozen=True)
class StatedPrior:
    """The base of the priors that a user can state. Each has PyMC's name and arguments."""

    # These say what the prior can be put on, in words; which of its arguments need not be positive;
    # and whether an argument may have a value for each term.
    _subject: ClassVar[str]
    _locations: ClassVar[tuple[str, ...]] = ("mu",)
    _takes_arrays: ClassVar[bool] = False

    def __init_subclass__(cls, public: bool = True) -> None:
        """Register the subclass in `KINDS`, unless users cannot name it."""
        if public:
            KINDS[cls.__name__] = cls

    def __post_init__(self) -> None:
        """Check each argument's range, and store it as a float or a tuple of floats."""
        for name, given in self._arguments.items():
            is_array = self._takes_arrays and np.ndim(given) == 1
            if is_array and hasattr(given, "iloc"):
                raise BayeslinError(
                    f"{type(self).__name__}'s {name} is a Series, whose labels would be ignored. "
                    "Give a dict with a prior for each name, or its values in the terms' order."
                )
            values = np.asarray(given).tolist() if is_array else [given]
            low, wanted = 1 / limits.MAGNITUDE, "a positive number"
            if name in self._locations:
                low, wanted = -limits.MAGNITUDE, "a finite number"
            if not all(limits.is_number(value, low, limits.MAGNITUDE) for value in values):
                raise BayeslinError(
                    f"{type(self).__name__}'s {name} must be {wanted}, not {given!r}. {supported()}"
                )
            object.__setattr__(self, name, tuple(map(float, values)) if is_array else float(given))

    @property
    def _arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __str__(self) -> str:
        shown = (rounded(v, 6) if np.ndim(v) == 0 else str(v) for v in self._arguments.values())
        return f"{type(self).__name__}({', '.join(shown)})"


def supported() -> str:
    """Return a sentence that lists every prior that a user can state, with its arguments."""
    by_subject: dict[str, list[str]] = {}
    for name, kind in KINDS.items():
        arguments = ", ".join(field.name for field in fields(kind))
        by_subject.setdefault(kind._subject, []).append(f"{name}({arguments})")
    parts = (f"for {subject}, {', '.join(names)}" for subject, names in by_subject.items())
    return f"The supported priors are: {'; '.join(parts)}."
