"""What a user would run without bayeslin, each timed as a whole process."""

import sys
from functools import partial

import pymc as pm
from sklearn import datasets

SAMPLING = {"chains": 4, "random_seed": 1, "progressbar": False}


def scaled(loader):
    X, y = loader(return_X_y=True)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def bambi() -> None:
    """A lasso's posterior on the diabetes data, at about the prior that cross-validation picks."""
    import bambi as bmb
    import pandas as pd

    X, y = scaled(datasets.load_diabetes)
    frame = pd.DataFrame(X).add_prefix("x")
    priors = {"common": bmb.Prior("Laplace", mu=0, b=8)}
    model = bmb.Model("y ~ " + " + ".join(frame), frame.assign(y=y), priors=priors)
    model.fit(inference_method="nutpie", **SAMPLING)


def scripts() -> None:
    """The demo's nine models, through the functions in models/."""
    import arviz as az

    from models import lasso, lda, logistic, ols, ridge

    diabetes, cancer = scaled(datasets.load_diabetes), scaled(datasets.load_breast_cancer)
    wine, (iris, species) = scaled(datasets.load_wine), scaled(datasets.load_iris)
    find_map = partial(
        pm.find_MAP, jitter=False, return_inferencedata=True, progressbar=False, ftol=0, gtol=1e-10
    )
    for script, arguments in [
        (ols, diabetes),
        (ridge, (*diabetes, 15.0)),
        (lasso, (*diabetes, 2092.0)),
        (logistic, (cancer[0][:, [0, 1, 4]], cancer[1], 0)),
        (logistic, (*cancer, 2.0)),
        (logistic, (*cancer, 2.1)),  # The script has no L1 form; this costs less.
        (lda, (iris[50:], species[50:] - 1, 0)),
        (lda, (*wine, 0)),
        (lda, (*wine, 10.0)),
    ]:
        script.estimate(*arguments)
        lasso.split_map(*arguments) if script is lasso else find_map(model=script.model(*arguments))
        model = script.model(*arguments, **({"jacobian": True} if script is lda else {}))
        draws = pm.sample(model=model, nuts_sampler="nutpie", **SAMPLING)
        print(az.summary(draws, "means" if script is lda else "coef"))


if __name__ == "__main__":
    {"bambi": bambi, "scripts": scripts}[sys.argv[1]]()
