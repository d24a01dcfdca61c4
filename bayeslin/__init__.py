"""Every penalty is a prior: linear models as point estimates and as PyMC posteriors."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

__version__ = "0.1.0"

# Names load on first use, so that a point estimate does not wait for PyMC.
_HOMES = {
    "BayeslinError": "_core.errors",
    "BayeslinWarning": "_core.errors",
    "OLS": "_estimators.regressors",
    "Ridge": "_estimators.regressors",
    "Lasso": "_estimators.regressors",
    "ElasticNet": "_estimators.regressors",
    "Logistic": "_estimators.classifiers",
    "LDA": "_estimators.classifiers",
    "translate": "_estimators.translation",
    "from_glmnet": "_estimators.conventions",
    "pymc_model": "_comparison.routes",
    "find_map": "_comparison.routes",
    "sample": "_comparison.routes",
    "compare": "_comparison.joining",
    "Comparison": "_comparison.result",
    "load": "_comparison.result",
    "path": "_comparison.paths",
    "rank": "_comparison.ranking",
    "report": "_report.writing",
}

__all__ = [
    "LDA",
    "OLS",
    "BayeslinError",
    "BayeslinWarning",
    "Comparison",
    "ElasticNet",
    "Lasso",
    "Logistic",
    "Ridge",
    "compare",
    "find_map",
    "from_glmnet",
    "load",
    "path",
    "plots",
    "pymc_model",
    "rank",
    "report",
    "sample",
    "translate",
]

if _TYPE_CHECKING:
    from bayeslin import plots
    from bayeslin._comparison.joining import compare
    from bayeslin._comparison.paths import path
    from bayeslin._comparison.ranking import rank
    from bayeslin._comparison.result import Comparison, load
    from bayeslin._comparison.routes import find_map, pymc_model, sample
    from bayeslin._core.errors import BayeslinError, BayeslinWarning
    from bayeslin._estimators.classifiers import LDA, Logistic
    from bayeslin._estimators.conventions import from_glmnet
    from bayeslin._estimators.regressors import OLS, ElasticNet, Lasso, Ridge
    from bayeslin._estimators.translation import translate
    from bayeslin._report.writing import report
else:

    def __getattr__(name: str) -> object:
        if name == "plots":
            return _import_module("bayeslin.plots")
        if name not in _HOMES:
            raise AttributeError(f"module 'bayeslin' has no attribute {name!r}")
        return getattr(_import_module(f"bayeslin.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
