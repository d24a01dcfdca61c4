"""What the opening sentences say of data whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin._comparison.result import records_of
from bayeslin._report.content import Content


def table(rows=400):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.standard_normal((rows, 3)), columns=["a", "b", "noise"])


def fitted(data, formula, model=None):
    return bl.compare(model or bl.OLS(), data, formula, sampler="direct", seed=1)


def said(result, part="what_matters"):
    return " ".join(getattr(Content(records_of(result)).overviews[0], part))


def test_alternating_arms_are_both_seen():
    data = table(12_000).assign(treated=np.arange(12_000) % 2).eval("y = 10 * treated + noise")
    result = fitted(data, "y ~ a + treated")
    assert re.match(r"'treated' at 1 rather than 0 raises 'y' by (10|9\.9)", said(result))
    assert list(result.effect("treated").index) == [0, 1]


def test_a_column_that_is_nearly_always_zero():
    data = table().eval("a = a * (index < 15)").eval("y = 10 * a + noise / 10")
    assert "more of 'a' raises 'y'" in said(fitted(data, "y ~ a + b"))


def test_every_level_that_differs_is_named():
    data = table().assign(soil=["clay", "loam", "sand"] * 133 + ["peat"])
    data["y"] = data["soil"].map({"clay": 0, "loam": 0.8, "sand": -0.5, "peat": 1.2})
    data["y"] += data["noise"] * (data["soil"] != "peat")
    words = said(fitted(data, "y ~ soil"))
    assert "'soil' at 'loam' rather than 'clay' raises" in words
    assert words.endswith("Also unlike 'clay': 'sand'.")


def test_an_interaction_comes_first():
    assert said(fitted(table().eval("y = 3 * a * b + noise"), "y ~ a * b")).startswith(
        "'a' and 'b' interact"
    )


def test_a_curves_sentence_quotes_values_that_give_its_number():
    data = table().assign(year=2015 + np.arange(400) % 12, time=1.7e9 + np.arange(400))
    result = fitted(data.eval("y = noise - (year - 2019) ** 2"), "y ~ poly(year, 2) + time")
    start, end, fall = re.search(
        r"turns near 2019. Going from (\d+) to (\d+) lowers 'y' by ([\d.]+)", said(result)
    ).groups()
    before, after = result.effect("year", [int(start), int(end)])["mean"]
    assert before - after == pytest.approx(float(fall), abs=0.1)


def test_a_discriminant_names_the_classes_that_a_column_parts():
    data = table().assign(kind=list("pqrp") * 100)
    data["a"] += data["kind"].map({"p": 0, "q": 4, "r": 1})
    words = said(fitted(data, "kind ~ a + b", bl.LDA()))
    assert re.match(r"'a' at .* makes 'q' (9\d|100) percentage .* at the cost of 'p'", words)
    two = fitted(data.query("kind != 'r'").eval("a = -a"), "kind ~ a", bl.LDA())
    assert "more of 'a' moves a row towards 'p'" in said(two)


def test_one_row_that_makes_most_of_the_error_is_named():
    data = table(50).eval("y = a + noise + 30 * (index == 7)")
    assert re.search(r"Row 7 alone makes 9\d%", said(fitted(data, "y ~ a"), "distrust"))


def test_scores_on_different_rows_are_said_to_differ(tmp_path):
    data = table().eval("y = a + noise")
    results = [fitted(data, "y ~ a"), fitted(data, "y ~ a + b")]
    with pytest.warns(bl.BayeslinWarning):
        path = bl.report(results, tmp_path / "r.md", short=True, test=data.assign(b=data["b"][:9]))
    assert "their scores are not comparable" in path.read_text("utf-8")


def test_a_transformed_response_is_not_guessed_at():
    data = table().eval("y = exp(a + noise / 3)")
    result = fitted(data, "log(y) ~ a")
    assert result.score(data)["r2"] > 0.85
    with pytest.raises(bl.BayeslinError, match="before or after that transform"):
        result.score(data, np.log(data["y"]))
