"""The data sets that ship with scikit-learn."""

import pandas as pd

from bayeslin._core.errors import BayeslinError, suggestion

# Each example's loader, and the name of its response.
EXAMPLES = {
    "diabetes": ("load_diabetes", "progression"),
    "breast-cancer": ("load_breast_cancer", "diagnosis"),
    "iris": ("load_iris", "species"),
    "wine": ("load_wine", "cultivar"),
}


def example(name: str) -> pd.DataFrame:
    """Return an example data set, with its columns in their own units and the response last."""
    from sklearn import datasets

    if name not in EXAMPLES:
        raise BayeslinError(f"There is no example '{name}'. {suggestion(name, list(EXAMPLES))}")
    loader, response = EXAMPLES[name]
    options = {"scaled": False} if name == "diabetes" else {}
    bunch = getattr(datasets, loader)(as_frame=True, **options)
    target = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    frame = bunch.data.assign(**{response: target})
    frame.index += 1
    return frame


def loading(name: str) -> str:
    """Return Python code that loads the same table as `example`, into the variable `data`."""
    loader, response = EXAMPLES[name]
    is_numeric = name == "diabetes"
    return (
        f"from sklearn.datasets import {loader}\n\n"
        f"bunch = {loader}(as_frame=True{', scaled=False' * is_numeric})\n"
        f"data = bunch.data.assign({response}="
        f"{'bunch.target' if is_numeric else 'bunch.target_names[bunch.target]'})\n"
        "data.index += 1"
    )
