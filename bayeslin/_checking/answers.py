"""Read an answer to be checked, in any of its accepted forms, as one number for each term."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslin._comparison import diagnostics
from bayeslin._core.arrays import Floats
from bayeslin._core.errors import BayeslinError, count, listing, suggestion
from bayeslin._data import cells

# People paste at least this many digits. A shorter number is taken to end in zeros.
_MIN_DIGITS = 4
# The mean of some draws may be off by this many Monte Carlo standard errors.
_MCSE_ALLOWANCE = 4.5
_MAX_R_HAT = 1.1
# The usual names of an intercept, and then of the noise sd, as `key` normalises them.
_INTERCEPTS = {"intercept", "const", "constant", "cons", "bias", "xintercept"}
_INTERCEPTS |= {"a", "alpha", "b0", "beta0", "theta0", "w0"}
_NOT_TERMS = {"sigma", "logsigma", "sigmalog"}


@dataclass(frozen=True)
class Slot:
    """A variable of a dict or a tree of draws that holds some terms, whose indices are `places`."""

    places: Sequence[int]
    # A function from the variable's values (entries last) and sigma to coefficients; None if the
    # values are the coefficients.
    convert: Any = None
    # The variable's coordinate labels, if it is a vector that has them.
    labels: Sequence[str] = ()

    def coefficients(self, values: Any, shape: tuple[int, ...], sigma: Any) -> Floats:
        """Return one named variable of a submitted answer as regression coefficients.

        The result has shape (*shape, coefficients), where `shape` is any chains and draws. Values
        that carry the model's own labels are matched by label, and others by position. `sigma` is
        needed to undo a non-centred scaling.
        """
        entries = numbers(values).reshape(*shape, -1)
        index = getattr(values, "index", None)
        if isinstance(values, xr.DataArray) and values.dims:
            index = values.indexes.get(values.dims[-1])
        given_labels = list(map(str, index)) if isinstance(index, pd.Index) else []
        if given_labels and sorted(given_labels) == sorted(self.labels):
            entries = entries[..., [given_labels.index(label) for label in self.labels]]
        return np.asarray(self.convert(entries, sigma)) if self.convert else entries


@dataclass(frozen=True)
class AnswerLayout:
    """The terms that an answer must give, and the names and order in which it may give them.

    `names` starts with any intercept.
    """

    names: Sequence[str]
    has_intercept: bool
    slots: Mapping[str, Slot]
    # For a vector that has every term, the index in `names` of each of its entries.
    order: Sequence[int]
    # The name of the noise variable, and the function from its values to sigma.
    noise: tuple[str, Any] = ("sigma", lambda values: values)
    classes: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Answer:
    """The coefficients to be checked, with how precisely they are known.

    The arrays have shape (terms,), or (classes, terms) for a multinomial model.
    """

    # An intercept that was not given is NaN.
    values: Floats
    # How far each value can be off through rounding or Monte Carlo error.
    allowance: Floats
    # The rounding error if short numbers are accurate only to the digits that they show.
    coarse: Floats
    is_draws: bool = False
    # The answer's intercept, if it has one and the model does not.
    extra_intercept: float = 0.0
    # The fitted estimator, which can say what penalty it used.
    fitted: Any = None
    # A sigma that came with a single point.
    sigma: float | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def exact(cls, values: Floats, **others: Any) -> "Answer":
        """Return an answer whose values have no rounding error."""
        return cls(values, np.zeros(values.shape), np.zeros(values.shape), **others)

    @classmethod
    def pasted(cls, values: Floats, **others: Any) -> "Answer":
        """Return an answer that may have been rounded, judging how much from its digits.

        An answer is a set of coefficients that a user wants checked, and pasted ones are often
        short.
        """
        return cls(values, rounding(values, _MIN_DIGITS), rounding(values, 0), **others)


def rounding(values: Floats, least: int) -> Floats:
    """Return each value's possible rounding error: half a unit in its last place.

    The values may have been rounded to a common number of significant digits, or of decimals, and
    the larger error is taken. Both numbers are taken to be at least `least`. A check allows this
    much, so that coefficients copied from a printout are not called wrong.
    """
    shown = [
        Decimal(repr(v)).normalize().as_tuple() for v in values.ravel().tolist() if v and v == v
    ]
    digits = max([least, *(len(each.digits) for each in shown)])
    decimals = max([least, *(-int(each.exponent) for each in shown)])
    with np.errstate(divide="ignore"):
        by_digits = 10 ** (np.floor(np.log10(np.abs(np.nan_to_num(values)))) + 1 - digits)
    return np.asarray(np.maximum(by_digits, 10.0**-decimals) / 2)


def numbers(given: Any) -> Floats:
    """Return an answer as a float array, refusing anything that is not finite numbers.

    An answer is the coefficients that a user wants checked.
    """
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise BayeslinError(
            "An answer is a fitted estimator, a vector of numbers, a Series or dict by name, or "
            f"a DataTree of draws. This {type(given).__name__} is none of those."
        ) from error
    if not np.isfinite(values).all():
        raise BayeslinError("The answer has a missing or infinite value. Give every coefficient.")
    return values


def read(given: Any, layout: AnswerLayout) -> Answer:
    """Read an answer from draws, a fitted model, a mapping or Series by name, or a vector.

    An answer is the coefficients that a user wants checked. They are returned in the model's order,
    which `layout` gives, with an allowance for their rounding or Monte Carlo error.
    """
    if isinstance(given, xr.DataTree | xr.Dataset):
        return _from_draws(given, layout)
    if hasattr(given, "get_params"):
        return _from_estimator(given, layout)
    if hasattr(given, "coef") and hasattr(given, "intercept"):
        values, extra = _from_parts(numbers(given.coef), given.intercept or 0.0, layout)
        return Answer.exact(values, extra_intercept=extra)
    if hasattr(given, "params") and not isinstance(given, pd.Series):  # A statsmodels result.
        given = given.params
    if isinstance(given, pd.DataFrame) and 1 in given.shape:
        given = given.iloc[0] if len(given) == 1 else given.iloc[:, 0]
    is_named = isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex)
    if is_named or isinstance(given, Mapping):
        return _from_names(dict(given.items()), layout)
    return _from_vector(numbers(given), layout)


def _from_vector(vector: Floats, layout: AnswerLayout) -> Answer:
    """Read an unlabelled vector, whose length shows whether it has an intercept.

    It holds the coefficients that a user wants checked. A missing intercept becomes NaN.
    """
    size, values = len(layout.names), vector.ravel()
    if vector.size != max(vector.shape, default=1):
        raise BayeslinError(f"The answer has the shape {vector.shape}. Give one answer at a time.")
    if len(values) == size:
        return Answer.pasted(values[np.argsort(layout.order)])
    if len(values) == size - 1 and layout.has_intercept:
        return Answer.pasted(np.append(np.nan, values))
    if len(values) == size + 1 and not layout.has_intercept:
        return Answer.pasted(values[1:], extra_intercept=values[0])
    raise BayeslinError(_wrong_length(len(values), layout))


def _wrong_length(size: int, layout: AnswerLayout) -> str:
    """Return the error message for submitted coefficients that are too many or too few."""
    terms = layout.names[layout.has_intercept :]
    return (
        f"The answer has {count(size, 'number')}, and the model has "
        f"{count(len(terms), 'coefficient')}: {listing(terms)}. Give those in order"
        + (", with or without the intercept first." if layout.has_intercept else ".")
    )


def _from_parts(coef: Floats, intercept: float, layout: AnswerLayout) -> tuple[Floats, float]:
    """Join coefficients and a separate intercept into one value for each term.

    Return those values, and the intercept if the model has no place for it, or else 0. They come
    from a fit that is being checked, and `layout` describes the model's own terms.
    """
    size = len(layout.names)
    if coef.size == size - layout.has_intercept:
        return (np.append(intercept, coef), 0.0) if layout.has_intercept else (coef, intercept)
    if coef.size != size:
        raise BayeslinError(_wrong_length(coef.size, layout))
    values = coef[np.argsort(layout.order)]  # The answer was fitted with a column of ones.
    values[0] += intercept
    return values, 0.0


def _from_estimator(fitted: Any, layout: AnswerLayout) -> Answer:
    """Read a fitted estimator's coefficients, in the model's units, column order and signs.

    Any StandardScaler is undone, and the signs are flipped if it models the other class.
    """
    last, divisors, means = last_step(fitted)
    if not hasattr(last, "coef_"):
        raise BayeslinError(f"The answer, a {type(last).__name__}, has no coef_. Fit it first.")
    coef = numbers(last.coef_)
    if coef.size != max(coef.shape):
        raise BayeslinError("The answer has several rows of coefficients, and the model has one.")
    coef = coef.ravel() / divisors
    intercept = float(np.ravel(last.intercept_)[0] - np.sum(means * coef))
    labels = [str(label) for label in getattr(last, "classes_", ())]
    labels = labels[::-1] if getattr(last, "_reversed", False) else labels
    if labels and labels[::-1] == [str(label) for label in layout.classes]:
        coef, intercept = -coef, -intercept
    # Its columns are matched by name if they are the model's, and otherwise by position.
    places = _places(layout)
    column_places = [places.get(key(name), -1) for name in getattr(fitted, "feature_names_in_", ())]
    if sorted(column_places) == list(range(layout.has_intercept, len(layout.names))):
        coef = coef[np.argsort(column_places)]
    values, extra = _from_parts(coef, intercept, layout)
    return Answer.exact(values, extra_intercept=extra, fitted=last)


def last_step(fitted: Any) -> tuple[Any, Any, Any]:
    """Unwrap a fitted search or pipeline, whose only other step may be a StandardScaler.

    Return the final model, what its columns were divided by, and what was first subtracted from
    them. Without a scaler, those are 1 and 0. The caller can then convert its coefficients to the
    units of the raw columns.
    """
    fitted = getattr(fitted, "best_estimator_", fitted)
    if not hasattr(fitted, "steps"):
        return fitted, 1.0, 0.0
    *steps, last = (step for _, step in fitted.steps if step not in (None, "passthrough"))
    if not steps or not hasattr(steps[0], "n_features_in_"):
        return last, 1.0, 0.0
    if [type(step).__name__ for step in steps] != ["StandardScaler"]:
        raise BayeslinError(
            "The answer's pipeline changes the columns by more than a StandardScaler. Check its "
            "last step against a model of the columns that it sees."
        )
    scaler = steps[0]
    return (
        last,
        scaler.scale_ if scaler.with_std else 1.0,
        scaler.mean_ if scaler.with_mean else 0.0,
    )


def key(name: Any) -> str:
    """Normalise a term's name, so that different libraries' spellings of it are equal.

    R's soilsand, pandas's soil_sand and a formula's soil[T.sand] all have the same key.
    """
    return re.sub(r"\[t\.|[^\w:*+^-]|_", "", cells.key(str(name)).replace("**", "^"))


def _places(layout: AnswerLayout) -> dict[str, int]:
    """Return each term's index, by the `key` of every name that it goes by.

    A term such as b[age] also goes by age, and the intercept by its usual names. This lets
    coefficients from other libraries be matched by name. A key is a normalised spelling.
    """
    places: dict[str, int] = dict.fromkeys(_INTERCEPTS if layout.has_intercept else (), 0)
    inner = [key(name.partition("[")[2]) for name in layout.names]
    places |= {name: place for place, name in enumerate(inner) if name and inner.count(name) == 1}
    return places | {key(name): place for place, name in enumerate(layout.names)}


def term_place(name: Any, layout: AnswerLayout) -> int | None:
    """Return the index of the term that a name refers to, or None if there is no such term.

    An exact match wins. Otherwise other libraries' spellings of the name are accepted.
    """
    exact = {each: place for place, each in enumerate(layout.names)}
    return exact.get(str(name), _places(layout).get(key(name)))


def is_intercept(name: Any) -> bool:
    """Say whether a name is one of the usual names for an intercept, such as "const"."""
    return key(name) in _INTERCEPTS


def _from_names(given: Mapping[Any, Any], layout: AnswerLayout) -> Answer:
    """Read the coefficients to be checked from a mapping, by term or by the model's variables.

    If the model's terms are only numbered, single values under other names are matched by position.
    """
    values, extra, unknown = np.full(len(layout.names), np.nan), 0.0, []
    noise, to_sigma = layout.noise
    sigma = to_sigma(numbers(given[noise])) if given.get(noise) is not None else None
    places = _places(layout) | {name: place for place, name in enumerate(layout.names)}
    for name, value in given.items():
        slot = layout.slots.get(name)
        if slot and np.size(value) == len(slot.places):
            values[slot.places] = slot.coefficients(value, (), sigma)
        elif (place := places.get(str(name), places.get(key(name)))) is not None and np.size(
            value
        ) == 1:
            values[place] = numbers(value).item()
        elif is_intercept(name) and np.size(value) == 1:
            extra = numbers(value).item()
        elif key(name) not in _NOT_TERMS and name != noise:
            unknown.append((str(name), np.size(value)))
    intercepts, singles = int(layout.has_intercept), [name for name, size in unknown if size == 1]
    is_numbered = all(re.fullmatch(r"\w+\[\d+\]|x\d+", name) for name in layout.names[intercepts:])
    if (
        is_numbered
        and np.isnan(values[intercepts:]).all()
        and len(singles) == len(values) - intercepts
    ):
        values[intercepts:] = numbers(
            [value for name, value in given.items() if str(name) in singles]
        )
        note = f"The model's terms have no names, so {listing(singles)} are matched by position."
        return Answer.pasted(values, extra_intercept=extra, notes=(note,))
    _require_all(values, [name for name, _ in unknown], layout)
    # A model's other variables are arrays or have PyMC's suffix "__". Any other single number was
    # probably meant as a term.
    strays = [name for name, size in unknown if size == 1 and not name.endswith("__")]
    if strays and (np.isnan(values).any() or not set(layout.slots) & set(given)):
        raise BayeslinError(
            f"The answer has {listing(strays)}, and the model has no such term. Its terms are "
            f"{listing(layout.names)}."
        )
    given_sigma = None if sigma is None else float(np.ravel(sigma)[0])
    return Answer.pasted(values, extra_intercept=extra, sigma=given_sigma)


def _require_all(values: Floats, unknown: list[str], layout: AnswerLayout) -> None:
    """Refuse an answer in which a coefficient is still NaN. Only the intercept may be missing.

    `unknown` are the answer's unmatched names, which are used to suggest a correction. An answer is
    the coefficients that a user wants checked, and NaN marks one that was not given.
    """
    intercepts = int(layout.has_intercept)
    missing = [
        name
        for name, v in zip(layout.names[intercepts:], values[intercepts:], strict=True)
        if v != v
    ]
    if missing:
        hint = f" It has '{unknown[0]}'. {suggestion(unknown[0], missing)}" if unknown else ""
        raise BayeslinError(f"The answer has no value for {listing(missing)}.{hint}")


def draws_in(given: xr.DataTree | xr.Dataset) -> xr.Dataset:
    """Return the posterior's dataset, with chain and draw as its first dimensions."""
    if isinstance(given, xr.DataTree):
        given = (given["posterior"] if "posterior" in given.children else given).to_dataset()
    if not {"chain", "draw"} <= set(given.dims):
        raise BayeslinError("The answer has no posterior with the dimensions chain and draw.")
    return given.transpose("chain", "draw", ...)


def _from_draws(given: xr.DataTree | xr.Dataset, layout: AnswerLayout) -> Answer:
    """Read posterior draws as coefficients to be checked: their mean, with its Monte Carlo error.

    A single draw is taken as an exact point. Short or unconverged chains are refused.
    """
    from arviz_stats.base import array_stats

    posterior, (noise, to_sigma) = draws_in(given), layout.noise
    shape = (posterior.sizes["chain"], posterior.sizes["draw"])
    sigma = to_sigma(posterior[noise].to_numpy().reshape(*shape, 1)) if noise in posterior else None
    draws = np.full((*shape, len(layout.names)), np.nan)
    for name, slot in layout.slots.items():
        if name in posterior and posterior[name].size == np.prod(shape) * len(slot.places):
            draws[..., slot.places] = slot.coefficients(posterior[name], shape, sigma)
    mean = draws.mean(axis=(0, 1))
    _require_all(mean, [str(name) for name in posterior if name not in layout.slots], layout)
    if np.prod(shape) == 1:  # As pm.find_MAP returns its point.
        return Answer.exact(mean)
    if shape[1] < 50:
        raise BayeslinError("The answer has too few draws to judge. Take at least 50 in a chain.")
    error, varying = np.zeros(len(mean)), np.ptp(draws, axis=(0, 1)) > 0
    error[varying] = array_stats.mcse(np.moveaxis(draws[..., varying], -1, 0), method="mean")
    if (r_hat := diagnostics.mixing(draws[..., varying])[0].max(initial=1)) > _MAX_R_HAT:
        raise BayeslinError(
            f"The draws have not converged: R-hat reaches {r_hat:.2f}. Their mean cannot be judged."
        )
    return replace(Answer.exact(mean), allowance=_MCSE_ALLOWANCE * error, is_draws=True)
