"""nutpie's NUTS on a compiled density.

`nutpie.compile_pymc_model` fixes the number of parameters and takes seconds in each process,
so its result is assembled here from code that is already compiled.
"""

from functools import cache
from typing import Any

import numpy as np
import nutpie
import pyarrow
from numba import types
from nutpie.compile_pymc import CompiledPyMCModel

from bayeslin._bayes.graph import POINTER, Density
from bayeslin._bayes.records import Sampling
from bayeslin._core.arrays import Floats, Values
from bayeslin._core.errors import BayeslinError
from bayeslin._core.jit import callback
from bayeslin._core.progress import announce

_STATS = ("diverging", "energy", "depth", "n_steps", "step_size", "maxdepth_reached")
# The coordinates are already whitened, which leaves little to tune.
_TUNE = 200


def run(
    density: Density, size: int, sampling: Sampling, smooth: bool = True
) -> tuple[Floats, Values]:
    """Positions by chain and draw, and the sampler's statistics."""
    announce("Sampling with NUTS")
    model = CompiledPyMCModel(
        dims={},
        compiled_logp_func=density.code,
        compiled_expand_func=_keep_position(),
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
        shared_data={},
        shared_var_keys={},
        user_data=density.data,
        n_expanded=size,
        shape_info=(["position"], None, [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"position": (size,)},
        _coords={},
    )
    sampler: Any = nutpie.sample(
        model,
        draws=sampling.draws,
        tune=_TUNE,
        chains=sampling.chains,
        seed=sampling.seed,
        # Near a kink, small steps repay less.
        target_accept=0.8 if smooth else 0.7,
        progress_bar=False,
        blocking=False,
        return_raw_trace=True,
    )
    try:
        trace = sampler.wait().get_arrow_trace()
    except KeyboardInterrupt:
        sampler.cancel()  # nutpie's own blocking call would return the partial draws.
        raise
    except RuntimeError as error:
        raise BayeslinError(f"NUTS could not run: {error}") from error
    draws, stats = ([pyarrow.record_batch(chain)[_TUNE:] for chain in part] for part in trace)
    positions = [chain["position"].flatten().to_numpy().reshape(-1, size) for chain in draws]
    return np.stack(positions), {
        name: np.stack([chain[name].to_numpy(zero_copy_only=False) for chain in stats])
        for name in _STATS
    }


@cache
def _keep_position() -> Any:
    def copy(size: int, kept: int, position: Any, out: Any, data: Any) -> int:
        for j in range(size):
            out[j] = position[j]
        return 0

    return callback(copy, types.int64(types.uint64, types.uint64, POINTER, POINTER, types.voidptr))
