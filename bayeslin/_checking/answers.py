"""An answer in any of the forms that people have one in, as numbers by term."""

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
_LEAST_DIGITS = 4
# Monte Carlo standard errors.
_CHANCE = 4.5
_WORST_R_HAT = 1.1
_INTERCEPTS = {"intercept", "const", "constant", "cons", "bias", "xintercept"}
_INTERCEPTS |= {"a", "alpha", "b0", "beta0", "theta0", "w0"}
_NOT_TERMS = {"sigma", "logsigma", "sigmalog"}


@dataclass(frozen=True)
class Slot:
    """A name under which a dict or a tree of draws can hold some terms."""

    places: Sequence[int]
    # From the values, with their entries last, and sigma, to coefficients.
    convert: Any = None
    # Its coordinates, if it is a vector that has them.
    labels: Sequence[str] = ()

    def coefficients(self, values: Any, shape: tuple[int, ...], sigma: Any) -> Floats:
        """Values that are labelled as it is are taken by label."""
        found = numbers(values).reshape(*shape, -1)
        index = getattr(values, "index", None)
        if isinstance(values, xr.DataArray) and values.dims:
            index = values.indexes.get(values.dims[-1])
        theirs = list(map(str, index)) if isinstance(index, pd.Index) else []
        if theirs and sorted(theirs) == sorted(self.labels):
            found = found[..., [theirs.index(label) for label in self.labels]]
        return np.asarray(self.convert(found, sigma)) if self.convert else found


@dataclass(frozen=True)
class AnswerLayout:
    """What an answer is an answer to. `names` starts with any intercept."""

    names: Sequence[str]
    has_intercept: bool
    slots: Mapping[str, Slot]
    # The place in `names` of each entry of a vector that has them all.
    order: Sequence[int]
    # The name of the noise variable, and the way from its values to sigma.
    noise: tuple[str, Any] = ("sigma", lambda values: values)
    classes: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Answer:
    # An intercept that was not given is NaN.
    values: Floats
    # How far each value can be off through rounding or Monte Carlo error.
    allowance: Floats
    # The same, if a short number has been rounded to just the digits that it shows.
    coarse: Floats
    is_draws: bool = False
    # An intercept that the model has no place for.
    extra_intercept: float = 0.0
    # The fitted estimator, which can say what penalty it used.
    fitted: Any = None
    # A sigma that came with a single point.
    sigma: float | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def exact(cls, values: Floats, **others: Any) -> "Answer":
        return cls(values, np.zeros(values.shape), np.zeros(values.shape), **others)

    @classmethod
    def pasted(cls, values: Floats, **others: Any) -> "Answer":
        return cls(values, rounding(values, _LEAST_DIGITS), rounding(values, 0), **others)


def rounding(values: Floats, least: int) -> Floats:
    """Half a unit in each one's last place, whether they share their digits or their decimals."""
    shown = [
        Decimal(repr(v)).normalize().as_tuple() for v in values.ravel().tolist() if v and v == v
    ]
    digits = max([least, *(len(each.digits) for each in shown)])
    decimals = max([least, *(-int(each.exponent) for each in shown)])
    with np.errstate(divide="ignore"):
        by_digits = 10 ** (np.floor(np.log10(np.abs(np.nan_to_num(values)))) + 1 - digits)
    return np.asarray(np.maximum(by_digits, 10.0**-decimals) / 2)


def numbers(given: Any) -> Floats:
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
    if isinstance(given, xr.DataTree | xr.Dataset):
        return _from_draws(given, layout)
    if hasattr(given, "get_params"):
        return _from_estimator(given, layout)
    if hasattr(given, "coef") and hasattr(given, "intercept"):
        return Answer.exact(_from_parts(numbers(given.coef), given.intercept or 0.0, layout)[0])
    if hasattr(given, "params") and not isinstance(given, pd.Series):  # From statsmodels.
        given = given.params
    if isinstance(given, pd.DataFrame) and 1 in given.shape:
        given = given.iloc[0] if len(given) == 1 else given.iloc[:, 0]
    is_named = isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex)
    if is_named or isinstance(given, Mapping):
        return _from_names(dict(given.items()), layout)
    return _from_vector(numbers(given), layout)


def _from_vector(vector: Floats, layout: AnswerLayout) -> Answer:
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
    terms = layout.names[layout.has_intercept :]
    return (
        f"The answer has {count(size, 'number')}, and the model has "
        f"{count(len(terms), 'coefficient')}: {listing(terms)}. Give those in order"
        + (", with or without the intercept first." if layout.has_intercept else ".")
    )


def _from_parts(coef: Floats, intercept: float, layout: AnswerLayout) -> tuple[Floats, float]:
    """The values, and any intercept that is left over."""
    size = len(layout.names)
    if coef.size == size - layout.has_intercept:
        return (np.append(intercept, coef), 0.0) if layout.has_intercept else (coef, intercept)
    if coef.size != size:
        raise BayeslinError(_wrong_length(coef.size, layout))
    values = coef[np.argsort(layout.order)]  # It was given a column of ones.
    values[0] += intercept
    return values, 0.0


def _from_estimator(fitted: Any, layout: AnswerLayout) -> Answer:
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
    found = [places.get(key(name), -1) for name in getattr(fitted, "feature_names_in_", ())]
    if sorted(found) == list(range(layout.has_intercept, len(layout.names))):
        coef = coef[np.argsort(found)]
    values, extra = _from_parts(coef, intercept, layout)
    return Answer.exact(values, extra_intercept=extra, fitted=last)


def last_step(fitted: Any) -> tuple[Any, Any, Any]:
    """The model in a search or a pipeline, and what scalers divided and shifted its columns by."""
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
    """R's soilsand, pandas's soil_sand and a formula's soil[T.sand] are one name."""
    return re.sub(r"\[t\.|[^\w:*+^-]|_", "", cells.key(str(name)).replace("**", "^"))


def _places(layout: AnswerLayout) -> dict[str, int]:
    """By `key`. A term such as b[age] also goes by age, and the intercept by its usual names."""
    places: dict[str, int] = dict.fromkeys(_INTERCEPTS if layout.has_intercept else (), 0)
    inner = [key(name.partition("[")[2]) for name in layout.names]
    places |= {name: place for place, name in enumerate(inner) if name and inner.count(name) == 1}
    return places | {key(name): place for place, name in enumerate(layout.names)}


def term_place(name: Any, layout: AnswerLayout) -> int | None:
    exact = {each: place for place, each in enumerate(layout.names)}
    return exact.get(str(name), _places(layout).get(key(name)))


def is_intercept(name: Any) -> bool:
    return key(name) in _INTERCEPTS


def _from_names(given: Mapping[Any, Any], layout: AnswerLayout) -> Answer:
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
    # Other variables of a model come as arrays or with PyMC's suffix. A stray number is a term.
    strays = [name for name, size in unknown if size == 1 and not name.endswith("__")]
    if strays and (np.isnan(values).any() or not set(layout.slots) & set(given)):
        raise BayeslinError(
            f"The answer has {listing(strays)}, and the model has no such term. Its terms are "
            f"{listing(layout.names)}."
        )
    theirs = None if sigma is None else float(np.ravel(sigma)[0])
    return Answer.pasted(values, extra_intercept=extra, sigma=theirs)


def _require_all(values: Floats, unknown: list[str], layout: AnswerLayout) -> None:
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
    if isinstance(given, xr.DataTree):
        given = (given["posterior"] if "posterior" in given.children else given).to_dataset()
    if not {"chain", "draw"} <= set(given.dims):
        raise BayeslinError("The answer has no posterior with the dimensions chain and draw.")
    return given.transpose("chain", "draw", ...)


def _from_draws(given: xr.DataTree | xr.Dataset, layout: AnswerLayout) -> Answer:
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
    if (r_hat := diagnostics.mixing(draws[..., varying])[0].max(initial=1)) > _WORST_R_HAT:
        raise BayeslinError(
            f"The draws have not converged: R-hat reaches {r_hat:.2f}. Their mean cannot be judged."
        )
    return replace(Answer.exact(mean), allowance=_CHANCE * error, is_draws=True)
