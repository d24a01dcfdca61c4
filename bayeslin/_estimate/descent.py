"""Coordinate descent for  |r - A w|^2 / 2 + sum(l1 |w|) + sum(l2 w^2) / 2.

Sweeps over a working set find which coefficients are non-zero. On correlated columns they then
converge slowly, so each round ends by solving exactly for those coefficients. The solver stops
when the optimality (KKT) conditions hold for every column, up to rounding.
"""

import numpy as np
from scipy.linalg import cho_solve

from bayeslin._core.arrays import EPS, Floats, safe_cholesky, triangular_factor
from bayeslin._core.jit import vector_jit
from bayeslin._estimate.reduction import Products
from bayeslin._estimate.solution import Descent, kkt_residual

_ROUNDS = 2_000
_SWEEPS = 100
# A KKT residual is zero once it is within this many roundings of the sums behind it.
_ROUNDINGS = 16
# From this many coefficients, conjugate gradients may be far cheaper than a factorisation.
_LEAST_FOR_CONJUGATE_GRADIENTS = 200


def descend(columns: Products, response: Floats, l1: Floats, l2: Floats, start: Floats) -> Descent:
    """Minimise  |response - A w|^2 / 2 + l1 |w| + l2 w^2 / 2  by coordinate descent.

    A is `columns.design`. `l1`, `l2` and `start` have a value for each column. Each round sweeps
    over the non-zero coefficients and those that most violate the optimality (KKT) conditions, and
    as a rule then solves exactly for the non-zero ones.
    """
    design, lengths, coef = columns.design, columns.lengths, start.copy()
    history = []
    exact = not coef.any()
    for _ in range(_ROUNDS):
        residual = response - design @ coef
        gradient = l2 * coef - residual @ design
        violation = kkt_residual(gradient, coef, l1)
        objective = residual @ residual / 2 + l1 @ np.abs(coef) + l2 @ coef**2 / 2
        history.append((objective, violation.max(initial=0)))
        fitted_size = np.linalg.norm(response) + lengths @ np.abs(coef)
        tolerance = _ROUNDINGS * EPS * (lengths * fitted_size + l2 * np.abs(coef))
        if exact and np.all(violation <= tolerance):
            return Descent(coef, np.array(history), converged=True)

        # The working set: the non-zero coefficients, and as many of the worst of the rest.
        entering = np.flatnonzero((coef == 0) & (violation > tolerance))
        active = np.flatnonzero(coef)
        most_entering = max(len(active), 10)
        has_backlog = len(entering) > most_entering
        if has_backlog:
            worst = np.argpartition(-violation[entering] / lengths[entering], most_entering)
            entering = entering[worst[:most_entering]]
        chosen, products = columns.covering(np.concatenate([active, entering]))
        if l2.any():
            products = products + np.diag(l2[chosen])
        values, working_gradient = coef[chosen], gradient[chosen]
        _sweep(products, working_gradient, values, l1[chosen], tolerance[chosen])
        # While many columns still wait to enter, an exact solve would be thrown away.
        exact = not has_backlog or len(history) % 8 == 0
        is_worth_trying = (
            exact and len(chosen) > _LEAST_FOR_CONJUGATE_GRADIENTS and len(history) < 30
        )
        is_solved = is_worth_trying and _by_conjugate_gradients(
            products, working_gradient, values, l1[chosen], tolerance[chosen]
        )
        if exact and not is_solved:
            _solve_on_support(design[:, chosen], response, products, values, l1[chosen], l2[chosen])
        coef[chosen] = values
    return Descent(coef, np.array(history), converged=False)


@vector_jit
def _sweep(products: Floats, gradient: Floats, coef: Floats, l1: Floats, tolerance: Floats) -> None:
    """Soft-threshold each coefficient in turn, until the steps have shrunk a hundredfold.

    `products` is A'A + diag(l2). Both `coef` and the smooth part's `gradient` are updated in place.
    """
    first_largest = 0.0
    for sweep in range(_SWEEPS):
        largest = 0.0
        for j in range(len(coef)):
            curvature = products[j, j]
            correlation = curvature * coef[j] - gradient[j]
            excess = abs(correlation) - l1[j]
            new = np.sign(correlation) * excess / curvature if excess > tolerance[j] / 2 else 0.0
            change = new - coef[j]
            if change != 0:
                coef[j] = new
                row = products[j]
                for k in range(len(coef)):
                    gradient[k] += change * row[k]
                largest = max(largest, change * change * curvature)
        if sweep == 0:
            first_largest = largest
        if largest <= 1e-4 * first_largest:
            break


def _by_conjugate_gradients(
    products: Floats, gradient: Floats, coef: Floats, l1: Floats, tolerance: Floats
) -> bool:
    """Minimise over the non-zero coefficients with their signs fixed, by conjugate gradients.

    A coefficient that reaches zero is dropped. Return True with `coef` updated in place, or False
    if it takes too many steps. The dummy columns of a category take few.
    """
    values, steps = coef.copy(), len(coef) // 4
    while steps > 0:
        signs, preconditioner = np.sign(values), (values != 0) / np.diag(products)
        residual = -(gradient + l1 * signs) * (values != 0)
        step, direction, size = (
            np.zeros(len(coef)),
            preconditioner * residual,
            residual @ (preconditioner * residual),
        )
        while np.any(np.abs(residual) > tolerance / 4):
            hessian_direction = products @ direction * (values != 0)
            if (steps := steps - 1) < 0 or not direction @ hessian_direction > 0:
                return False
            length = size / (direction @ hessian_direction)
            step, residual = step + length * direction, residual - length * hessian_direction
            previous, size = size, residual @ (preconditioner * residual)
            direction = preconditioner * residual + size / previous * direction
        crossing = np.flatnonzero((values + step) * signs * l1 < 0)
        if not crossing.size:
            coef[:] = values + step
            return True
        # Drop all that cross at once if that is better than stopping at the first.
        steps_to_zero = -values[crossing] / step[crossing]
        moves = np.array([steps_to_zero.min() * step, step])
        first = crossing[steps_to_zero.argmin()]
        moves[0, first], moves[1, crossing] = -values[first], -values[crossing]
        gradient_changes = moves @ products
        best = np.argmin(np.sum(moves * (gradient + l1 * signs + gradient_changes / 2), axis=1))
        values, gradient, steps = values + moves[best], gradient + gradient_changes[best], steps - 1
    return False


def _solve_on_support(
    design: Floats, response: Floats, products: Floats, coef: Floats, l1: Floats, l2: Floats
) -> None:
    """Minimise exactly over the non-zero coefficients, with their signs fixed.

    `coef` is updated in place. Each coefficient that reaches zero is dropped, and the rest are
    solved for again. `products` is design' design + diag(l2). This finishes a lasso fit, on which
    coordinate descent alone is slow if columns are correlated.
    """
    while (support := np.flatnonzero(coef)).size:
        part, values = design[:, support], coef[support]
        factor = safe_cholesky(products[np.ix_(support, support)], worst=1e10)
        if factor is None:
            # With dependent columns, the tiny ridge sends the step along the dependence
            # until one of them leaves.
            ridge = l2[support] + 1e-26 * np.diag(products)[support]
            factor = triangular_factor([part, np.diag(np.sqrt(ridge))])
        l1_gradient = l1[support] * np.sign(values)
        target = values
        for _ in range(2):  # The second solve removes the error of working from A'A.
            gradient = (part @ target - response) @ part + l2[support] * target + l1_gradient
            target = target - cho_solve((factor, False), gradient, check_finite=False)
            crossing = np.flatnonzero(target * l1_gradient < 0)
            if crossing.size:
                break
        else:
            coef[support] = target
            return
        steps_to_zero = values[crossing] / (values - target)[crossing]
        coef[support] = values + steps_to_zero.min() * (target - values)
        coef[support[crossing[steps_to_zero.argmin()]]] = 0
