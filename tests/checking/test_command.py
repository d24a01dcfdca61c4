"""`bayeslin check`, on answers as other languages write them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, Ridge

from tests.support import regression

X, y = regression(60, 3)
MODEL = ("--target", "y", "--model", "ridge", "--lam", 12, "--no-standardize")


def terms(fitted):
    return [f"{value:.5g}" for value in (fitted.intercept_, *fitted.coef_)]


A, B, C, D = RIGHT = terms(Ridge(12).fit(X, y))


@pytest.fixture
def check(cli, tmp_path):
    pd.DataFrame(X, columns=["age", "dose (mg)", "mass"]).assign(y=y).to_csv(
        tmp_path / "data.csv", index=False
    )

    def run(answer, *flags, code=0):
        if "\n" in answer:
            (tmp_path / "answers.csv").write_text(answer, encoding="utf-8")
            answer = tmp_path / "answers.csv"
        return cli("check", tmp_path / "data.csv", *MODEL, "--answer", answer, *flags, code=code)

    return run


@pytest.mark.parametrize(
    "answer",
    [
        f"{A},{B},{C},{D}",
        f"c({B}, {C}, {D})",
        f"[{B} {C} {D}]",
        f"{B};{C};{D}".replace(".", ","),
        f"{A},{B},{C},{D}\n",
        f"{A}\n{B}\n{C}\n{D}\n",
        f"coef\n{B}\n{C}\n{D}\n",
        f"  {A}   {B}   {C}   {D}\n",
        f"mass,Age,dose (mg),(Intercept)\n{D},{B},{C},{A}\n",
        f"b0;b1;b2;b3\n{A};{B};{C};{D}\n".replace(".", ","),
        f'"","x"\n"(Intercept)",{A}\n"age",{B}\n"`dose (mg)`",{C}\n"mass",{D}\n',
        f'"","x"\n"1",{B}\n"2",{C}\n"3",{D}\n',
        f",0\n0,{B}\n1,{C}\n2,{D}\n",
        f",0\nmass,{D}\nage,{B}\ndose (mg),{C}\n",
        f"My fit\n\nterm,estimate,std.error\nage,{B},0.1\ndose (mg),{C},0.2\nmass,{D},0.3\n",
    ],
    ids=range(15),
)
def test_one_right_answer(check, answer):
    assert "The answer is the mode" in check(answer).stdout


def test_one_wrong_answer(check):
    done = check(",".join(terms(Ridge(24).fit(X, y))), code=1)
    assert "'factor-2'" in done.stdout
    assert "ridge at lam = 24" in " ".join(done.stdout.split())


@pytest.mark.parametrize("header", ["student,Intercept,age,dose (mg),mass\n", ""])
def test_a_class(check, header):
    rows = {
        "Ana": RIGHT,
        "Bo": terms(Ridge(720).fit(X, y)),
        "Cy": terms(Lasso(0.2).fit(X, y)),
        "Di": [A, B, "oops", D],
    }
    text = header + "".join(f"{name},{','.join(row)}\n" for name, row in rows.items())
    found = check(text, "--json", code=1).json
    assert [each["label"] for each in found["answers"]] == list(rows)
    causes = [each["cause"] for each in found["answers"]]
    assert causes == [None, "factor-n", "other-penalty", "unknown"]
    assert found["answers"][1]["implied_lam"] == pytest.approx(720, rel=1e-3)
    assert "1 of 4 answers agree" in check(text, code=1).stdout


def test_rows_without_labels_and_a_workbook(check, tmp_path):
    assert "row 2: agrees" in check(f"{A},{B},{C},{D}\n{B},{C},{D}\n").stdout
    frame = pd.DataFrame([[7001, *map(float, RIGHT)]] * 2, columns=["ID", "b0", "b1", "b2", "b3"])
    frame.to_excel(tmp_path / "class.xlsx", index=False)
    found = check(str(tmp_path / "class.xlsx"), "--json").json["answers"]
    assert (
        np.array([(each["label"], each["agrees"]) for each in found]).tolist()
        == [["7001", "True"]] * 2
    )


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("1,2", "the model has 3 coefficients"),
        ("nowhere.csv", "An answer is a file"),
        ("a,b\nc,d\n", "no numbers"),
    ],
)
def test_bad_answers(check, answer, message):
    assert message in check(answer, code=2).stderr


def test_the_model_must_be_one_and_whole(cli):
    flags = ("check", "example:diabetes", "--answer", "1,2")
    assert "one --model" in cli(*flags, code=2).stderr
    assert "with --lam" in cli(*flags, "--model", "lasso", code=2).stderr


@pytest.mark.parametrize(
    ("answer", "verdicts"),
    [
        (
            f"student,b0,age,dose (mg),mass\nAna,999,{B},{C},{D}\nBo,{A},{B},{C},{D}\n",
            [False, True],
        ),
        (f"age,dose (mg),mass,extra\n{B},{C},{D},5\n{B},{C},{D},\n", [False, True]),
        (
            f"name,age,dose (mg),mass\nAna,NaN,NaN,NaN\nBo,,,\nCy,{B},{C},{D}\n",
            [False, False, True],
        ),
        (f"NaN,NaN,NaN\n{B},{C},{D}\n", [False, True]),
        (f"0,1,2,3\n{A},{B},{C},{D}\n{A},{B},{C},{D}\n", [True, True]),
        (f",0,1,2\n0,{B},{C},{D}\n1,{B},{C},{D}\n", [True, True]),
        (f"Row,Estimate,SE\n(Intercept),{A},1\nx1,{B},1\nx2,{C},1\nx3,{D},1\n", [True]),
        (
            f'4 x 1 sparse Matrix of class "dgCMatrix"\n    s0\n'
            f"(Intercept) {A}\nV1 {B}\nV2 {C}\nV3 {D}\n",
            [True],
        ),
    ],
    ids=range(8),
)
def test_no_row_is_lost_or_invented(check, answer, verdicts):
    found = check(answer, "--json", code=int(not all(verdicts))).json["answers"]
    assert [each["agrees"] for each in found] == verdicts
