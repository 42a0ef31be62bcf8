"""One description gives a result's text, its HTML and its JSON."""

import html
import json
import math
import re

import pandas as pd
import pytest

import jeffreys as jf
from jeffreys.description import Description, Fact, Table


def test_each_part_is_rendered_and_stays_text():
    table = Table("<i>title", pd.DataFrame({"<i>column": ["<i>cell"]}), ["<i>footnote"])
    facts = [Fact("<i>label", "<i>value"), Fact("n", "<i>3", ", n = ")]
    description = Description(["<i>heading"], facts, ["<i>note"], [table])
    assert description.text().startswith("<i>heading\n<i>label: <i>value, n = <i>3\n<i>note\n\n<i>title\n")
    assert "<i>" not in description.html()
    shown = re.sub("<[^>]*>", "", description.html())
    assert html.unescape(shown).count("<i>") == description.text().count("<i>") == 9


def test_json_is_strict():
    values = {"numbers": pd.Series([math.inf, -math.inf, math.nan, 0.5])}
    assert json.loads(Description(values=values).json())["numbers"] == ["Infinity", "-Infinity", None, 0.5]


def test_results_give_their_numbers_unrounded():
    # Ten successes in ten have probability 1/11 under a uniform prior, and the posterior is Beta(11, 1).
    study = jf.Binomial(10, 10)
    results = [
        jf.bayes_factor(study),
        jf.compare(study, {"chance": jf.PointNull(), "any": jf.Beta(1, 1)}),
        jf.posterior(study),
    ]
    test, comparison, posterior = (json.loads(each.description().json()) for each in results)
    assert [test["bf10"], comparison["hypotheses"][1]["bf"]] == pytest.approx([1024 / 11] * 2, rel=1e-12)
    assert posterior["mean"] == pytest.approx(11 / 12)


def test_an_exact_average_names_no_seed_and_a_sampled_one_does(terminal, data):
    assert terminal.json("regression data.csv 'score ~ age' --seed 1")["seed"] is None
    assert terminal.json("glm data.csv 'improved ~ arm' --family binomial --seed 1")["seed"] == 1


def test_the_report_has_the_caveats_that_are_printed(terminal, tmp_path):
    printed = terminal.text("ttest --t 2 --n 30 --null 'PeriNull(0.05)' --report out.html")
    (caveat,) = [line for line in printed.splitlines() if "as n grows" in line]
    assert caveat in html.unescape((tmp_path / "out.html").read_text("utf-8"))
