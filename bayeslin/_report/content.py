"""What a report says, before it is given a format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from bayeslin._comparison import ranking, wording
from bayeslin._comparison.record import Record
from bayeslin._core.errors import BayeslinError, count, listing
from bayeslin._report import document, findings, mathematics, slider
from bayeslin._report.document import Skipped

_HEADINGS = {
    "map": "MAP",
    "r_hat": "R-hat",
    "ess": "ESS",
    "sd": "SD",
    "se": "SE",
    "elpd": "elpd",
    "elpd_diff": "Difference",
    "dse": "Its SE",
    "p": "p_loo",
    "max_k": "Max k",
}


@dataclass(frozen=True)
class Grid:
    """A table as text."""

    headings: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Grid":
        flat = table.reset_index()
        headings = [_HEADINGS.get(name, name.capitalize()) for name in flat]
        return cls(headings, flat.astype(str).to_numpy().tolist())


def ranking_grid(table: pd.DataFrame) -> Grid:
    text = table.drop(columns=["rank", "reliable", "max_k", "weight"]).map("{:z.1f}".format)
    return Grid.of(text.assign(max_k=table["max_k"].map("{:z.2f}".format)))


@dataclass
class Section:
    """One model's part of the report."""

    label: str
    anchor: str
    record: Record

    @property
    def title(self) -> str:
        title = wording.title(self.record.name, self.record.problem)
        extra = self.label.removeprefix(self.record.name)
        return title + extra if extra != self.label else f"{title} ({self.label})"

    @property
    def passed(self) -> bool:
        return self.record.verdict.word == "agrees" and self.record.diagnostics.ok

    @cached_property
    def text(self) -> dict[str, Any]:
        record = self.record
        setup = wording.setup(record.problem, record.choice.method)
        arguments = record.settings | {"lam": record.problem.penalty.lam}
        shown = {k: arguments[k] for k in record.settings if k not in ("cv", "random_state")}
        call = ", ".join(f"{name}={value!r}" for name, value in shown.items())
        return {
            "verdict": wording.verdict_sentence(record),
            "setup": f"'{record.source.response}' on {count(record.problem.rows, 'row')}; {setup}.",
            "findings": findings.about(record),
            "table": Grid.of(wording.formatted(record.table)),
            "details": [
                f"Lower and Upper bound the central {record.prob * 100:g}% of the posterior.",
                *filter(None, [wording.sigma_sentence(record), wording.sampling_sentence(record)]),
            ],
            "formulas": mathematics.formulas(record.problem),
            "remarks": mathematics.remarks(record.problem),
            "estimator": f"bl.{_CLASSES[record.name]}({call})",
        }

    @cached_property
    def figures(self) -> dict[str, Any]:
        from bayeslin._report import figures  # Loads matplotlib.

        return figures.for_model(self.record)

    @cached_property
    def slider(self) -> dict[str, Any] | None:
        return slider.stops(self.record)


_CLASSES = {
    "ols": "OLS",
    "ridge": "Ridge",
    "lasso": "Lasso",
    "elastic-net": "ElasticNet",
    "logistic": "Logistic",
    "lda": "LDA",
}


@dataclass
class Content:
    records: dict[str, Record]
    skipped: Sequence[Skipped] = ()
    title: str = ""
    # The command that made the report, if one did.
    command: str = ""
    unranked: list[str] = field(default_factory=list)

    @cached_property
    def sections(self) -> list[Section]:
        pairs = enumerate(self.records.items(), 1)
        return [Section(label, f"model-{place}", record) for place, (label, record) in pairs]

    @property
    def heading(self) -> str:
        responses = dict.fromkeys(record.source.response for record in self.records.values())
        subject = (
            self.sections[0].title if len(self.records) == 1 else f"{len(self.records)} models"
        )
        return self.title or f"{subject} for {listing(responses)}"

    @property
    def passed(self) -> bool:
        return all(section.passed for section in self.sections)

    @property
    def verdict(self) -> str:
        if len(self.sections) == 1 and self.passed:
            return str(self.sections[0].text["verdict"])
        if self.passed:
            which = "both" if len(self.sections) == 2 else f"all {len(self.sections)}"
            return f"In {which} models, the MAP agrees with the estimate."
        failures = [
            f"{section.title}: "
            + (
                section.text["verdict"]
                if section.record.verdict.word != "agrees"
                else "The sampler's diagnostics failed, so do not rely on the intervals."
            )
            for section in self.sections
            if not section.passed
        ]
        return " ".join(["CHECK FAILED.", *failures])

    @cached_property
    def groups(self) -> list[dict[str, Record]]:
        """The sets of two or more models that share a response and rows."""
        groups: list[dict[str, Record]] = []
        for label, record in self.records.items():
            alike = (g for g in groups if ranking.same_response(record, next(iter(g.values()))))
            if (group := next(alike, None)) is None:
                groups.append({label: record})
            else:
                group[label] = record
        return [group for group in groups if len(group) > 1]

    @cached_property
    def rankings(self) -> list[pd.DataFrame]:
        try:
            return [ranking.ranked(group) for group in self.groups]
        except BayeslinError as error:
            self.unranked.append(f"The models are not ranked. {error}")
            return []

    @cached_property
    def ranking_figures(self) -> list[list[Any]]:
        from bayeslin._report import figures

        made = []
        for group, table in zip(self.groups, self.rankings, strict=False):
            linear = {k: r for k, r in group.items() if "coef" in r.estimate and r.problem.width}
            several = [figures.for_several(linear)] if len(linear) > 1 else []
            made.append([figures.for_ranking(table), *several])
        return made

    @property
    def notices(self) -> list[str]:
        ranking_notes = [note for table in self.rankings for note in table.attrs["warnings"]]
        data_notes = [note for record in self.records.values() for note in record.source.notices]
        skips = [f"Skipped {each.name}. {each.reason}" for each in self.skipped]
        return list(dict.fromkeys([*skips, *ranking_notes, *self.unranked, *data_notes]))

    def as_json(self) -> str:
        first = next(iter(self.records.values()))
        models = [
            document.comparison_entry(record) | {"label": label}
            for label, record in self.records.items()
        ]
        return document.as_json(
            first.problem.rows, first.source.dropped, models, self.skipped, self.rankings
        )
