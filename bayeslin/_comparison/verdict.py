"""Whether the MAP is the estimate, and the model's own density bears that out."""

from dataclasses import dataclass
from typing import Any

from bayeslin._bayes.records import Mode
from bayeslin._comparison.certificate import DENSITY_TOLERANCE, LEAST_POWER, Certificate
from bayeslin._likelihoods.base import TOLERANCE, Agreement

_REPORT_IT = "Do not rely on this result, and please report it."
_CONDITION_IT = "Centre the columns, remove one, or use a larger penalty."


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
    found: Agreement, mode: Mode[Any], certificate: Certificate | None, density_rounding: float
) -> Verdict:
    missed = _of_the_map(found, mode)
    failures = missed + (_of_the_model(certificate, mode, density_rounding) if certificate else [])
    notes = [*(failure.note for failure in failures), *found.notes]
    if failures:
        rounding = all(failure.from_rounding for failure in failures)
        return Verdict("ill-conditioned" if rounding else "disagrees", not missed, tuple(notes))
    if certificate and certificate.power is not None and certificate.power < LEAST_POWER:
        cause = (
            "so strong that every coefficient is zero"
            if found.all_zero
            else "too weak to change the estimate"
        )
        notes.append(
            f"The penalty is {cause}, so the agreement says nothing about the prior: doubling it "
            f"would open a gap of only {certificate.power:.0e}, and the check has no power under "
            f"{LEAST_POWER:.0e}."
        )
    return Verdict("agrees", True, tuple(notes))


def _of_the_map(found: Agreement, mode: Mode[Any]) -> list[_Failure]:
    if found.gap <= TOLERANCE:
        if not found.intercept_gap <= TOLERANCE:
            return [_Failure(f"The MAP and the estimate have different intercepts. {_REPORT_IT}")]
        if not found.same_zeros:
            return [_Failure("The MAP and the estimate are zero in different places.")]
        return []
    if found.same_fit and found.gap <= 100 * mode.attainable:
        note = (
            f"The gap, {found.gap:.1e}, comes from conditioning: the columns are so nearly "
            f"dependent that rounding alone can move the coefficients by {mode.attainable:.0e}."
        )
        return [_Failure(f"{note} {_CONDITION_IT}", from_rounding=True)]
    note = (
        f"The MAP is not the estimate: the gap is {found.gap:.1e}, and at most {TOLERANCE:.0e} is "
        f"allowed. find_MAP stopped with a KKT residual of {mode.kkt_residual:.1e}."
    )
    return [_Failure(f"{note} {_REPORT_IT}")]


def _of_the_model(certificate: Certificate, mode: Mode[Any], rounding: float) -> list[_Failure]:
    failures = []
    if not certificate.stationarity <= TOLERANCE:
        note = (
            f"By the PyMC model's own gradient, the estimate is {certificate.stationarity:.1e} "
            f"from that model's mode, and at most {TOLERANCE:.0e} is allowed."
        )
        explained = min(certificate.stationarity, 1) <= 100 * mode.attainable
        reading = f"The columns' conditioning can explain that. {_CONDITION_IT}"
        failures.append(_Failure(f"{note} {reading if explained else _REPORT_IT}", explained))
    if not certificate.density <= DENSITY_TOLERANCE:
        note = (
            f"The sampler's log density is {certificate.density:.1e} from the PyMC model's, and "
            f"at most {DENSITY_TOLERANCE:.0e} is allowed."
        )
        explained = min(certificate.density, 1) <= 100 * max(rounding, mode.attainable)
        reading = (
            "Rounding can explain that, so the draws cannot be certified. Centre the columns and "
            "the response, and check any sigma that you gave."
            if explained
            else f"So the draws are not from that model. {_REPORT_IT}"
        )
        failures.append(_Failure(f"{note} {reading}", explained))
    return failures
