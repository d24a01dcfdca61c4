"""The templates, and the filters that keep users' text literal in them."""

import re
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from bayeslin._likelihoods.base import Likelihood
from bayeslin._report import findings, mathematics
from bayeslin._report.content import ranking_grid


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def pymc_code(likelihood: Likelihood[Any]) -> str:
    """A script that gets the same MAP from X and y. It holds numbers, never a user's text."""
    template = f"{likelihood.script}.py.jinja"
    return render(template, problem=likelihood.problem, likelihood=likelihood).strip()


def _markdown(text: object) -> str:
    line = " ".join(str(text).split())
    return re.sub(
        r"[\\`*\[\]<>|$&~#]|(?<!\w)_|_(?!\w)|(?<=\w):(?=//)|(?<=www)\.|@", r"\\\g<0>", line
    )


def _mathml(latex: str) -> Markup:
    from latex2mathml.converter import convert

    mathml = convert(latex.replace(r"\sim", r"\; ∼ \;"), display="block")
    return Markup(re.sub(' xmlns="[^"]*"', "", mathml))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayeslin._report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        md=_markdown,
        mathml=_mathml,
        ranking_grid=ranking_grid,
        reproduction=lambda content: render("reproduce.txt", content=content).strip(),
        about_ranking=findings.about_ranking,
        findings=findings.about,
        formulas=mathematics.formulas,
        remarks=mathematics.remarks,
        pymc_code=pymc_code,
    )
    return environment
