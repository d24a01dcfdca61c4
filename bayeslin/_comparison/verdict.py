"""Whether the MAP is the estimate, and the model's own density bears that out."""

from dataclasses import dataclass
from typing import Any

from bayeslin._comparison.certificate import DENSITY_TOLERANCE, LEAST_POWER, Certificate
from bayeslin._core.errors import Serious
from bayeslin._model.layout import TOLERANCE, Agreement
from bayeslin._model.records import Mode
from bayeslin._model.routes import Routes

_REPORT_IT = "Do not rely on this result, and please report it."
_CONDITION_IT = (
    "Centre any column or response that is far from 0 beside its spread, remove a column that "
    "others nearly determine, or use a larger penalty."
)
_POWERLESS = (
    "Each prior is too weak to move its term, or holds it at its centre. Twice the penalty would "
    "agree as well, so the check has no power here and says nothing about the priors' scales."
)


@dataclass(frozen=True)
class Verdict:
    # "agrees", "disagrees", or "ill-conditioned" when rounding can explain every failure.
    word: str
    # Whether the MAP itself is the estimate, whatever the certificate says.
    lands: bool
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Failure:
    note: str
    from_rounding: bool = False


def judge(
    routes: Routes[Any], found: Agreement, mode: Mode[Any], certificate: Certificate | None
) -> Verdict:
    missed = _of_the_map(found, mode)
    failures = list(missed)
    if certificate and not certificate.ok:
        failures += _of_the_model(certificate, *routes.rounding_errors(mode))
    notes = [*(Serious(failure.note) for failure in failures), *found.notes]
    if failures:
        rounding = all(failure.from_rounding for failure in failures)
        return Verdict("ill-conditioned" if rounding else "disagrees", not missed, tuple(notes))
    if certificate and certificate.power is not None and certificate.power < LEAST_POWER:
        cause, other = "too weak to change the estimate", "larger"
        if found.all_zero:
            cause = "so strong that every coefficient under it is zero, or all but"
            other = "smaller"
        note = (
            f"The penalty is {cause}. Twice the penalty would agree as well, so the check has no "
            f"power here and says nothing about the prior. To test the prior, use a {other} one."
        )
        notes.append(_POWERLESS if routes.lam is None else note)
    return Verdict("agrees", True, tuple(notes))


def _of_the_map(found: Agreement, mode: Mode[Any]) -> list[_Failure]:
    if found.gap <= TOLERANCE:
        if not found.intercept_gap <= TOLERANCE:
            return [_Failure(f"The MAP and the estimate have different intercepts. {_REPORT_IT}")]
        if not found.scalar_gap <= TOLERANCE:
            return [_Failure(f"The MAP and the estimate have different sigmas. {_REPORT_IT}")]
        if not found.same_zeros:
            return [_Failure("The MAP and the estimate are zero in different places.")]
        return []
    if found.same_fit and found.gap <= 100 * mode.attainable:
        note = (
            f"The gap, {found.gap:.1e}, comes from conditioning: on these columns, rounding "
            f"alone can move the coefficients by {mode.attainable:.0e}."
        )
        return [_Failure(f"{note} {_CONDITION_IT}", from_rounding=True)]
    note = (
        f"The MAP is not the estimate: the gap is {found.gap:.1e}, and at most {TOLERANCE:.0e} is "
        f"allowed. find_MAP stopped with a KKT residual of {mode.kkt_residual:.1e}."
    )
    return [_Failure(f"{note} {_REPORT_IT}")]


def _of_the_model(certificate: Certificate, in_gap: float, in_density: float) -> list[_Failure]:
    """`in_gap` and `in_density` are the errors that rounding can leave in the two numbers."""
    checks = {
        "By the PyMC model's own gradient, the estimate is {} from that model's mode": (
            certificate.stationarity,
            TOLERANCE,
            in_gap,
            _REPORT_IT,
        ),
        "The sampler's log density is {} from the PyMC model's": (
            certificate.density,
            DENSITY_TOLERANCE,
            in_density,
            f"So the draws are not from that model. {_REPORT_IT}",
        ),
    }
    failures = []
    for sentence, (value, limit, rounding, reading) in checks.items():
        if value <= limit:
            continue
        # Where rounding can leave no digit at all, it explains any value.
        if explained := value <= 100 * rounding or rounding >= 0.01:
            reading = (
                f"Rounding in that model can explain it, so nothing is certified. {_CONDITION_IT}"
            )
        note = f"{sentence.format(f'{value:.1e}')}, and at most {limit:.0e} is allowed. {reading}"
        failures.append(_Failure(note, explained))
    return failures
