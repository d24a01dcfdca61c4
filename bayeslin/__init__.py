"""Every penalty is a prior: linear models as point estimates and as PyMC posteriors."""

import lazy_loader as _lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that a point estimate does not wait for PyMC.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
