from . import plots as plots
from ._comparison.certificate import Certificate as Certificate
from ._comparison.diagnostics import Diagnostics as Diagnostics
from ._comparison.paths import Path as Path
from ._comparison.paths import path as path
from ._comparison.ranking import rank as rank
from ._comparison.result import MAP as MAP
from ._comparison.result import Comparison as Comparison
from ._comparison.result import load as load
from ._comparison.routes import compare as compare
from ._comparison.routes import find_map as find_map
from ._comparison.routes import pymc_model as pymc_model
from ._comparison.routes import sample as sample
from ._core.errors import BayeslinError as BayeslinError
from ._core.errors import BayeslinWarning as BayeslinWarning
from ._estimators.classifiers import LDA as LDA
from ._estimators.classifiers import Logistic as Logistic
from ._estimators.conventions import from_glmnet as from_glmnet
from ._estimators.regressors import OLS as OLS
from ._estimators.regressors import ElasticNet as ElasticNet
from ._estimators.regressors import Lasso as Lasso
from ._estimators.regressors import Ridge as Ridge
from ._estimators.translation import translate as translate
from ._priors.stated import Prior as Prior
from ._report.writing import report as report

__version__: str
