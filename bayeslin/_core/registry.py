"""Every model, by its name on the command line and in saved results.

An estimator class names its likelihood, and a likelihood its priors. The classes are given as
text so that `--help` can list the models without importing a numerical library.
"""

from pkgutil import resolve_name
from typing import Any

MODELS = {
    "ols": "bayeslin:OLS",
    "ridge": "bayeslin:Ridge",
    "lasso": "bayeslin:Lasso",
    "elastic-net": "bayeslin:ElasticNet",
    "logistic": "bayeslin:Logistic",
    "poisson": "bayeslin:Poisson",
    "lda": "bayeslin:LDA",
}
# The model whose priors are stated, and whose likelihood is any of theirs that has a `family`.
STATED = "glm"
# The libraries whose penalties a likelihood can translate.
LIBRARIES = ("sklearn", "statsmodels", "glmnet")


def estimator_class(name: str) -> Any:
    return resolve_name("bayeslin:GLM" if name == STATED else MODELS[name])
