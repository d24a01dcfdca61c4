"""What a report says, before it is given a format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayeslin._comparison import ranking, wording
from bayeslin._comparison.record import Record
from bayeslin._core.errors import BayeslinError, count, listing
from bayeslin._core.registry import estimator_class
from bayeslin._report import document, slider
from bayeslin._report.document import Skipped

if TYPE_CHECKING:
    from bayeslin._report.figures import Illustration

_HEADINGS = {
    "map": "MAP",
    "l1": "l1",
    "l2": "l2",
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
        title = wording.title(self.record.name, self.record.likelihood)
        extra = self.label.removeprefix(self.record.name)
        return title + extra if extra != self.label else f"{title} ({self.label})"

    @property
    def passed(self) -> bool:
        return self.record.verdict.word == "agrees" and self.record.diagnostics.ok

    @property
    def verdict(self) -> str:
        return wording.verdict_sentence(self.record)

    @property
    def setup(self) -> str:
        record = self.record
        setup = wording.setup(record.likelihood, record.choice.method)
        return f"'{record.source.response}' on {count(record.problem.rows, 'row')}; {setup}."

    @property
    def table(self) -> Grid:
        return Grid.of(wording.formatted(self.record.table))

    @property
    def details(self) -> str:
        share = f"Lower and Upper bound the central {self.record.prob * 100:g}% of the posterior."
        writers = (wording.sigma_sentence, wording.sampling_sentence, wording.certificate_sentence)
        return " ".join(filter(None, [share, *(write(self.record) for write in writers)]))

    @property
    def estimator(self) -> str:
        record, kind = self.record, estimator_class(self.record.name)
        problem, usual = record.problem, {**kind().get_params(), "lam": None}
        given = {**record.arguments, "lam": problem.penalty.lam}
        shown = [name for name in record.arguments if given[name] != usual[name]]
        code = {name: repr(given[name]) for name in shown if name not in ("cv", "random_state")}
        if problem.factors is not None:
            pairs = zip(problem.terms, problem.factors.tolist(), strict=True)
            code["penalty_factor"] = repr({term: factor for term, factor in pairs if factor != 1})
        if problem.stated and not problem.stated.can_be_given:
            return "model"
        if problem.stated:
            code["prior"] = problem.stated.code(problem)
        return f"bl.{kind.__name__}({', '.join(f'{k}={value}' for k, value in code.items())})"

    @property
    def penalty(self) -> Grid | None:
        """None if one number says it all."""
        if not self.record.problem.stated and self.record.problem.factors is None:
            return None
        return Grid.of(wording.formatted(self.record.penalty))

    @cached_property
    def figures(self) -> "dict[str, Illustration]":
        from bayeslin._report import figures  # Loads matplotlib.

        return figures.for_model(self.record)

    @cached_property
    def slider(self) -> slider.Track | None:
        return slider.stops(self.record)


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
            return self.sections[0].verdict
        if self.passed:
            which = "both" if len(self.sections) == 2 else f"all {len(self.sections)}"
            return f"In {which} models, the MAP agrees with the estimate."
        failures = [
            f"{section.title}: "
            + (
                section.verdict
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
            linear = {
                k: r for k, r in group.items() if "coef" in r.estimate.arrays() and r.problem.width
            }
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
        notices = [note for record in self.records.values() for note in record.source.notices]
        return document.as_json(
            first.problem.rows, first.source.dropped, notices, models, self.skipped, self.rankings
        )
