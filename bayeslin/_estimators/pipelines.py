"""Apply and inspect the steps of a scikit-learn pipeline that come before its model."""

from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from bayeslin._core.errors import BayeslinError
from bayeslin._data.frames import native


def transformed(steps: Any, X: Any) -> Any:
    """Return X after the fitted steps: dense, and with column names if the steps give any."""
    import pandas as pd

    wanted = list(getattr(steps[0], "feature_names_in_", [])) if len(steps) else []
    if wanted and set(wanted) <= set(getattr(X, "columns", ())):
        X = X[wanted]
    names, index = getattr(X, "columns", None), X.index if hasattr(X, "iloc") else None
    X = deepcopy(X)  # A step with copy=False writes into its input.
    for _, step in steps.steps:
        # A step that was fitted without names warns if it is given them.
        named = hasattr(step, "feature_names_in_") or not hasattr(step, "n_features_in_")
        X = step.transform(X if named or not hasattr(X, "columns") else X.to_numpy(copy=True))
        before, names = names, getattr(X, "columns", None)
        with suppress(AttributeError):  # The step, or one inside it, may give no names.
            names = step.get_feature_names_out(before)
    X = native(X)
    if names is None or hasattr(X, "columns"):
        return X
    return pd.DataFrame(X, columns=names, index=index)


def refuse_leaks(steps: Any, X: Any, y: Any) -> None:
    """Refuse steps that would leak the response into the training rows' columns.

    A step that learns from y, such as a target encoder, may give its training rows other values in
    `transform` than it did in `fit_transform`.
    """
    inside = [each for each in steps.get_params().values() if isinstance(each, BaseEstimator)]
    supervised = [each for each in inside if get_tags(each).target_tags.required]
    if not supervised:
        return
    refitted = clone(steps)
    trained_on = np.asarray(native(refitted.fit_transform(deepcopy(X), y)), dtype=float)
    if not np.allclose(
        trained_on, np.asarray(native(refitted.transform(deepcopy(X))), dtype=float)
    ):
        raise BayeslinError(
            f"{type(supervised[0]).__name__} learns from the response, and gives the rows that it "
            "was fitted on other values than it trained the model with, so the response would leak "
            "into them. Compare pipeline[-1] on pipeline[:-1].fit_transform(X, y)."
        )


def standardizes(scaler: Any, X: Any, weights: Any) -> bool:
    """Say whether a fitted step scales these rows as `standardize=True` would.

    If so, a pipeline's scaler can be replaced by that option, and results given in the raw units.
    """
    if type(scaler) is not StandardScaler or not scaler.with_std:
        return False
    deviations = np.asarray(X, dtype=float) - np.average(np.asarray(X, dtype=float), 0, weights)
    return bool(np.allclose(scaler.var_, np.average(deviations**2, 0, weights), 1e-9, 0))
