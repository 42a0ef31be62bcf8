"""Files as people save them give the clean file's values, or a message that names the cause."""

import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from jeffreys.cli import read_table

CLEAN = "id,arm,score\n1,a,1.5\n2,b,-2.25\n3,a,1234.5\n4,b,4\n5,a,\n6,b,0.125\n"
SCORES = [1.5, -2.25, 1234.5, 4, np.nan, 0.125]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "data.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, **options or {"numbers": ["score"], "labels": ["arm"]})

    return read


def is_clean(frame):
    np.testing.assert_array_equal(frame["score"], SCORES)
    assert frame["arm"].tolist() == ["a", "b"] * 3


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "Excel's UTF-8": "\ufeffsep=;\r\n" + GERMAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "long field": CLEAN.replace("3,a", "3" * 140_000 + ",a"),
    "comment of two lines": CLEAN.replace("3,a", '"third,\nlate",a'),
    "Qualtrics": CLEAN.replace(
        "score\n", "score\nID,Arm?,Score?\n" + ",".join(['"{""ImportId"":""Q""}"'] * 3) + "\n"
    ),
    "Qualtrics workbook": CLEAN.replace("score\n", "score\nResponse ID,Arm,Your score\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Scores, by arm; wave 1\n\n" + CLEAN,
    "two-row header": "Who,,What\n" + CLEAN,
    "header case": CLEAN.replace("arm,score", " Arm ,SCORE"),
    "empty rows": CLEAN.replace("3,a", "\n,,\n  \n3,a") + ",,\n\n",
    "repeated header": CLEAN.replace("3,a", "id,arm,score\n3,a"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "row names": CLEAN.replace("id", '""'),
    "short row": CLEAN.replace("5,a,", "5,a"),
    "total": CLEAN + "Total,,1237.875\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "minus sign": CLEAN.replace("-", "−"),
    **{word: CLEAN.replace("5,a,", f"5,a,{word}") for word in ("NA", "n/a", "NaN", ".", "#N/A", "None", "-")},
}


@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms(read, form):
    is_clean(read(SAME[form]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-2.25", "about 2"), "row 3: 'about 2' in column 'score' is not a number"),
        ("Title\n\n" + CLEAN.replace("-2.25", "#DIV/0!"), "row 5: '#DIV/0!'"),
        (CLEAN.replace("-2.25", "inf"), "row 3: 'inf'"),
        (CLEAN.replace("-2.25", "10³"), "row 3: '10³'"),
        (
            CLEAN.replace("-2.25", '"2,25"'),
            "row 3: '2,25' in column 'score' is not a number with the decimal",
        ),
        (CLEAN.replace("-2.25", "2,25"), "row 3 has more cells"),
        (CLEAN.replace("2,b", '2,"b'), "quotation mark"),
        (CLEAN.replace("3,a", "3,A"), "row 4: 'A' in column 'arm' is nearly 'a'"),
        (CLEAN + "Mean,,247.6\n", "row 8 starts with 'Mean'"),
        (CLEAN.replace(",b,", ",drug,") + "7,durg,1\n", "row 8: 'durg' in column 'arm' is nearly 'drug'"),
        (CLEAN + ",,247.6\n", "row 8 holds the sums or means"),
        (CLEAN.replace("id", "score"), "two columns are named 'score'"),
        (CLEAN.replace("score", "scores"), "did you mean 'scores'"),
        (
            "arm;score\na;1,234\nb;2,500\n",
            "row 2: '1,234' in column 'score' could have decimals or thousands",
        ),
        ("arm;score\na;987\nb;1.012\n", "row 3: '1.012'"),
        ("arm score\na 1\n2\nb 3\n", "row 3 has too few cells"),
        ("arm,score\n", "no rows"),
        ("arm,score\na,\nb,\n", "'score' has no values"),
        ("\n", "empty"),
        (CLEAN.replace("a,", "é,").encode("cp1252"), "--encoding"),
        (CLEAN.replace("2,b", '2,"b').replace("4,b", '4,b"'), "row 3 join several rows"),
        (CLEAN.replace("2,b", '"2,b"'), "row 3 join several cells"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text)


def test_options_settle_what_the_file_leaves_open(read):
    roles = {"numbers": ["score"], "labels": ["arm"]}
    is_clean(read(CLEAN.replace("id", "é").encode("latin-1"), encoding="latin-1", **roles))
    is_clean(read(CLEAN.replace("5,a,", "5,a,-99.0"), missing=["-99"], **roles))
    assert read(CLEAN.replace("3,a", "3,A"), label=["A"], **roles)["arm"].nunique() == 3
    for mark, value in ((",", 1.234), (".", 1234)):
        assert read("arm;score\na;1,234\n", decimal=mark, **roles)["score"].item() == value


def test_words_match_in_any_case(read):
    frame = read(CLEAN.replace(",a,", ",drug,").replace("3,drug", "3,Drug."))
    assert frame["arm"].tolist() == ["drug", "b"] * 3
    assert frame.attrs["notes"] == ["'Drug.' in column 'arm' is read as 'drug'."]


def test_a_likely_missing_code_must_be_declared(read):
    text = "x,score\n99,3\n98,5\n97,99\n96,4\n95,1\n94,2\n"
    with pytest.raises(ValueError, match="row 4: 99 is far from the rest of column 'score'"):
        read(text, numbers=["x", "score"])
    assert read(text, missing=["score=99"]).count().tolist() == [6, 5]
    assert read(text, label=["99"])["score"].max() == 99


def test_a_merged_cell_stands_in_each_of_its_rows(tmp_path):
    frame = pd.DataFrame({"arm": list("aabb"), "id": [1, 2, 1, 2], "score": [1, 2, 3, 4]})
    frame.set_index(["arm", "id"]).to_excel(tmp_path / "merged.xlsx", merge_cells=True)
    assert read_table(tmp_path / "merged.xlsx")["arm"].tolist() == list("aabb")


def test_other_columns_show_the_decimal_mark(read):
    assert read("arm;score;w\na;1.234;0,5\nb;2.500;1,25\n")["score"].tolist() == [1234, 2500]
    assert read("arm;score\na;1.234\nb;2.500\n")["score"].tolist() == [1.234, 2.5]


def test_a_lone_column_with_decimal_commas(read):
    for options in ({"numbers": ["score"]}, {"missing": []}):
        assert read("score\n1,5\n2,25\n3\n", **options)["score"].tolist() == [1.5, 2.25, 3]


@pytest.mark.parametrize("name", ["None", "NA", "-", "null"])
def test_a_group_may_be_named_like_a_missing_value(read, name):
    assert read(CLEAN.replace(",a,", f",{name},"))["arm"].tolist() == [name, "b"] * 3


def test_na_beside_two_groups(read):
    assert read(CLEAN + "7,NA,1\n")["arm"].isna().sum() == 1
    with pytest.raises(ValueError, match="--label NA or --missing NA"):
        read(CLEAN + "7,NA,1\n8,NA,2\n9,NA,3\n")


def test_a_formula_reads_each_column_as_what_it_holds(read):
    text = ",y,x,g,name\n" + "".join(f"{i},{i % 5},{i * i},{'uv'[i % 2]},p{i}\n" for i in range(12))
    frame = read(text, formula="y ~ . - name")
    assert frame.dtypes.astype(str).to_dict() == {
        "y": "float64",
        "x": "float64",
        "g": "category",
        "name": "str",
    }
    with pytest.raises(ValueError, match="'name' is text with 12 different values"):
        read(text, formula="y ~ .")
    with pytest.raises(ValueError, match=r"row 5: 'nine' in column 'x' is not a number.*C\(x\)"):
        read(text.replace(",9,v", ",nine,v"), formula="y ~ x")
    with pytest.raises(ValueError, match="'x' is text"):
        read(text.replace(",u", " kg,u").replace(",v", " kg,v"), formula="y ~ x")


def test_random_numbers_survive_each_way_of_saving(tmp_path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"arm": ["a, b", 'c "d"'] * 25, "score": rng.normal(size=50) * 10.0 ** rng.integers(-9, 9, 50)}
    )
    frame.to_csv(tmp_path / "point.csv")
    frame.to_csv(tmp_path / "comma.csv", sep=";", decimal=",")
    frame.to_csv(tmp_path / "quoted.csv", decimal=",")
    frame.to_excel(tmp_path / "book.XLSX", engine="openpyxl")
    pyreadstat.write_sav(frame, tmp_path / "spss.sav")
    for path in tmp_path.iterdir():
        found = read_table(path)
        assert found["arm"].tolist() == frame["arm"].tolist()
        np.testing.assert_allclose(found["score"], frame["score"], rtol=1e-15)


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "data.xlsx"
    book.active.append(["Notes on the score"])
    sheet = book.create_sheet("Wave 1")
    for row in ([], [None, "A title"], [], [None, "arm", "score"]):
        sheet.append(row)
    for arm, score in zip("ababab", [1.5, "-2.25", 1234.5, 4, "#N/A", 0.125], strict=True):
        sheet.append([None, arm, score])
    book.save(path)
    is_clean(read_table(path, numbers=["score"], labels=["arm"]))
    book.copy_worksheet(sheet)["C6"] = datetime.date(2020, 5, 1)
    book.save(path)
    with pytest.raises(ValueError, match="--sheet"):
        read_table(path, numbers=["score"])
    with pytest.raises(ValueError, match="row 6: '2020-05-01"):
        read_table(path, numbers=["score"], sheet="wave 1 copy")


def test_spss_value_labels_and_user_missing_codes(tmp_path):
    frame = pd.DataFrame({"arm": [1, 2, 1, 2, 9, 3], "rating": [1, 2, -99, 2, 1, 1]})
    labels = {"arm": {1: "placebo", 2: "drug", 3: "NA", 9: "refused"}, "rating": {1: "bad", 2: "good"}}
    missing = {"arm": [9], "rating": [{"lo": -100, "hi": -90}]}
    pyreadstat.write_sav(
        frame, path := tmp_path / "data.sav", variable_value_labels=labels, missing_ranges=missing
    )
    found = read_table(path, numbers=["rating"], formula="rating ~ arm", label=["NA"])
    assert found["arm"].cat.categories.tolist() == ["placebo", "drug", "NA"]
    assert found["arm"].cat.codes.tolist() == [0, 1, 0, 1, -1, 2]
    np.testing.assert_array_equal(found["rating"], [1, 2, np.nan, 2, 1, 1])


@pytest.mark.parametrize("name", ["data.xlsx", "data.ods", "data.sav", "data.dta"])
def test_a_damaged_file(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(ValueError, match="cannot be read"):
        read_table(tmp_path / name)


def test_the_size_limit(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(201 * 10**6)
    with pytest.raises(ValueError, match="limit of 200 MB"):
        read_table(tmp_path / "big.csv")


@pytest.mark.parametrize("cell", ["-9.000", "-9.000000e+00", "−9"])
def test_a_declared_code_is_missing_however_it_is_written(tmp_path, cell):
    (path := tmp_path / "coded.csv").write_text(f"id,score\n1,2.5\n2,{cell}\n3,-9.5\n", encoding="utf-8")
    scores = read_table(path, numbers=["score"], missing=["-9"])["score"]
    assert scores.dropna().tolist() == [2.5, -9.5]


def test_thousands_are_not_taken_for_a_declared_code(tmp_path):
    (path := tmp_path / "coded.csv").write_text("id;score\n1;2,5\n2;9.000\n3;9,000\n")
    scores = read_table(path, numbers=["score"], missing=["9"])["score"]
    assert scores.dropna().tolist() == [2.5, 9000]


def test_a_code_for_an_unknown_column_is_refused(tmp_path):
    (path := tmp_path / "coded.csv").write_text("id,score\n1,2.5\n2,-1\n")
    with pytest.raises(ValueError, match=r"--missing.*did you mean 'score'"):
        read_table(path, numbers=["score"], missing=["scroe=-1"])


def write_ods(path, rows, merged=False):
    def cell(value):
        if value is None:
            return "<table:covered-table-cell/>" if merged else "<table:table-cell/>"
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        span = ' table:number-rows-spanned="2"' * (merged and value == "a")
        return f"<table:table-cell office:value-type={kind}{span}><text:p>{value}</text:p></table:table-cell>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"'
        for each in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet><table:table "
            f'table:name="One">{body}</table:table></office:spreadsheet></office:body></office:document-content>',
        )


def test_opendocument(tmp_path):
    scores = [None if np.isnan(each) else each for each in SCORES]
    write_ods(path := tmp_path / "data.ods", [("arm", "score"), *zip("ababab", scores, strict=True)])
    is_clean(read_table(path, numbers=["score"], labels=["arm"]))
    write_ods(path, [("arm", "score"), ("a", 1), (None, 2), ("b", 3)], merged=True)
    with pytest.raises(ValueError, match="row 3 has an empty cell, which may be merged"):
        read_table(path)


def test_stata_value_labels_and_missing_values(tmp_path):
    frame = pd.DataFrame({"arm": [1, 2, 1, 2, 1, 2, "r"], "score": [*SCORES, 1]})
    labels = {"arm": {1: "a", 2: "b", "r": "refused"}}
    path = tmp_path / "data.dta"
    pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values={"arm": ["r"]})
    found = read_table(path, formula="score ~ arm")
    is_clean(found.head(6))
    assert found["arm"].isna().sum() == 1


def test_error_cells_are_missing_labels(tmp_path):
    book = openpyxl.Workbook()
    for row in [("y", "g"), *enumerate([*"abcabcabc", "#REF!", "#VALUE!", "#VALUE!", "#DIV/0!", "#NAME?"])]:
        book.active.append(row)
    book.save(tmp_path / "errors.xlsx")
    groups = read_table(tmp_path / "errors.xlsx", formula="y ~ g")["g"]
    assert (groups.cat.categories.tolist(), groups.isna().sum()) == (["a", "b", "c"], 5)


@pytest.mark.parametrize("codes", [(-99, -98), (999, 888), (-9, -8), (-99, 999)])
def test_each_of_several_codes_must_be_declared(read, codes):
    text = "score\n" + "\n".join(map(str, [41, 55, 47, 60, 52, 49, *codes]))
    for declared in ([], codes[:1], codes[1:]):
        with pytest.raises(ValueError, match="code for a missing value"):
            read(text, numbers=["score"], missing=declared)
    assert read(text, missing=codes)["score"].count() == 6
    assert read(text, label=list(map(str, codes)))["score"].count() == 8


TABLE = {("drug", "no"): 18, ("drug", "yes"): 7, ("placebo", "no"): 11, ("placebo", "yes"): 14}
ROWS = "".join(f"{arm},{well}\n" * n for (arm, well), n in TABLE.items())
COUNTS = "".join(f"{arm},{well},{n}\n" for (arm, well), n in TABLE.items())


@pytest.mark.parametrize(
    ("text", "refusal", "remedy"),
    [
        ('a,b\nWhich arm?,Well?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n' + ROWS, None, ""),
        ("a,b\nWhich arm?,Well?\n" + ROWS, "second header", "--missing 'Which arm?' --missing Well?"),
        ("a,b\n" + ROWS + "drug,-99\n", "-99", "--missing -99"),
        ("a,b\n" + ROWS.replace("no", "0").replace("yes", "1") + "drug,-99\n", "-99", "--missing -99"),
        ("a,b,patients\n" + COUNTS, "--counts patients", "--counts patients"),
        ("a,b,n\n" + COUNTS + "drug,Total,25\nplacebo,Total,25\n", None, "--counts n"),
    ],
)
def test_tables_as_they_are_exported(terminal, tmp_path, text, refusal, remedy):
    (tmp_path / "q.csv").write_text(text)
    command = "contingency q.csv --rows a --columns b --fixed rows "
    if refusal:
        assert refusal in terminal.error(command)
    # R's contingencyTableBF gives 2.371.
    assert np.exp(terminal.json(command + remedy)["log_bf10"]) == pytest.approx(2.371, abs=5e-4)


def test_typed_totals(terminal):
    command = "contingency --table '18,7; 11,14; 29,21' --fixed rows"
    assert "--no-totals" in terminal.error(command)
    assert "3 × 2" in terminal.text(command + " --no-totals")


def test_a_binomial_file_of_counts(terminal, tmp_path):
    (tmp_path / "b.csv").write_text("well,people\nyes,62\nno,38\n")
    assert "--counts people" in terminal.error("binomial b.csv --value well")
    assert "62 successes in 100 trials" in terminal.text("binomial b.csv --value well --counts people")
    assert "1 successes in 2 trials" in terminal.text("binomial b.csv --value well --label people")
