"""One cohort, saved in every format and spelling, must be read as the same cohort."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from patients import cohort_of, make_patients, run
from prognograph_core.errors import InputError, LimitError
from prognograph_core.tables import TableFile, read_table, write_table
from prognograph_core.tables.layout import Reading

TABLE = make_patients(200).round(2).drop(columns=["grade", "stay"]).astype({"smoker": int})
TABLE["cost"] = (TABLE["age"] ** 2).round(2)
TABLE["admitted"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(TABLE.index % 20 * 40, "D")
WARDS = {1: "cardiac", 2: "general", 3: "renal"}


def fingerprint(frame):
    cohort = cohort_of(frame)
    return (
        cohort.inputs.tobytes(),
        cohort.outcome.values.tobytes(),
        [[*map(str.lower, own.levels)] for own in cohort.schema.columns],
    )


def csv(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def grouped(marks):
    return TABLE.assign(cost=TABLE["cost"].map("{:,.2f}".format).str.translate(str.maketrans(",.", marks)))


def among_rows(text, line):
    return "".join(own + line * (place % 50 == 7) for place, own in enumerate(text.splitlines(True)))


SPELLINGS = {
    "plain": csv(),
    "tabs": csv(sep="\t"),
    "bars": csv(sep="|"),
    "continental": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "thousands": csv(grouped(",.")),
    "continental thousands": csv(grouped(".,"), sep=";", decimal=","),
    "spaced thousands": csv(grouped("\u00a0,"), sep=";", decimal=","),
    "windows": "\ufeff" + csv(lineterminator="\r\n"),
    "old mac": csv(lineterminator="\r"),
    "padded": csv().replace(",", " , "),
    "padded quotes": csv(quoting=1).replace(",", ", "),
    "blank lines": "\n\n" + among_rows(csv(), "\n") + "\n \n",
    "empty rows": among_rows(csv(), ",,,,,,,,\n") + ",,,,,,,,\n" * 3,
    "title": "Ward audit, 2020\nExported: today\n\n" + csv(),
    "padded title": "Ward audit, 2020;;;;;;;;\r\n;;;;;;;;\r\n"
    + csv(sep=";", decimal=",", lineterminator="\r\n"),
    "separator line": "sep=;\n" + csv(sep=";"),
    "trailing separator": csv().replace("\n", ",\n"),
    "index": TABLE.to_csv(),
    "missing words": csv(na_rep="?"),
    "cases": csv(
        TABLE.assign(ward=TABLE["ward"].mask(TABLE.index % 3 == 0, TABLE["ward"].str.upper() + " "))
    ),
    "flags": csv(TABLE.assign(smoker=np.where(TABLE["smoker"], "Yes", "NO"))),
    **{
        style: csv(date_format=style)
        for style in (
            "%d/%m/%Y",
            "%d.%m.%y",
            "%d%b%Y:%H:%M:%S",
            "%B %d, %Y",
            "%d %B %Y",
            "%Y%m%d",
            "%a, %d %b %Y",
            "%Y-%m-%dT%H:%M:%SZ",
        )
    },
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(tmp_path, spelling):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(SPELLINGS[spelling].encode()))
    assert fingerprint(read_table(tmp_path / "t.csv.gz")) == fingerprint(TABLE)


def coded():
    return TABLE.assign(ward=TABLE["ward"].map({label: code for code, label in WARDS.items()}))


def write_spss(path):
    table = coded().fillna({"marker": -99, "ward": 9})
    labels = {"ward": WARDS | {9: "not asked"}, "age": {0: "newborn"}}
    pyreadstat.write_sav(
        table, path, variable_value_labels=labels, missing_ranges={"marker": [-99], "ward": [9]}
    )


def write_stata(path):
    table = coded().astype({"ward": "Int32", "marker": object}).fillna({"marker": "a"})
    table["noise"], labels = table["noise"].astype(object), {"ward": WARDS}
    pyreadstat.write_dta(table, path, variable_value_labels=labels, missing_user_values={"marker": ["a"]})


def write_workbook(path):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        book.book.add_worksheet("empty")
        TABLE.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=1, na_rep="NA")
        book.sheets["data"].write(1, 1, "Ward audit")


WRITERS = {
    "t.sav": write_spss,
    "t.dta": write_stata,
    "t.xpt": lambda path: pyreadstat.write_xport(TABLE, path),
    "t.XLSX": lambda path: (
        write_workbook(path.with_suffix(".xlsx")) or path.with_suffix(".xlsx").rename(path)
    ),
    "t.parquet": TABLE.to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert fingerprint(read_table(tmp_path / name)) == fingerprint(TABLE)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:300])
    with pytest.raises(InputError, match=r"cannot be read|is damaged"):
        read_table(tmp_path / name)


def test_labels_can_be_left_off_and_one_for_no_answer_blanks_a_measurement(tmp_path):
    table = pd.DataFrame({"sex": [1, 2, 1, 2], "age": [50, 61, 72, 999]})
    pyreadstat.write_sav(
        table, tmp_path / "t.sav", variable_value_labels={"sex": {1: "m", 2: "f"}, "age": {999: "Unknown"}}
    )
    assert read_table(tmp_path / "t.sav").fillna(0).to_dict("list") == {
        "sex": list("mfmf"),
        "age": [50, 61, 72, 0],
    }
    assert read_table(tmp_path / "t.sav", Reading(codes=True))["sex"].tolist() == [1, 2, 1, 2]


@pytest.mark.parametrize(
    ("content", "option", "reading", "expected"),
    [
        (b"a;b\n1,500;1\n2,250;2\n", "`decimal='point'`", Reading(decimal="comma"), [1.5, 2.25]),
        (b"a;b\n1.500;1\n250;2\n", "`decimal='point'`", Reading(decimal="comma"), [1500, 250]),
        (b"a;b\n3,773;4,5\n188;3\n", "`decimal='point'`", Reading(decimal="point"), [3773, 188]),
        (b'a,b\n"1,500",1\n250,2\n', "`decimal='point'`", Reading(decimal="point"), [1500, 250]),
        ("a,b\né,1\n".encode("cp1252"), "`encoding=`", Reading(encoding="windows-1252"), ["é"]),
        ("a\tb\né\t1\n".encode("utf-16"), "`encoding=`", Reading(encoding="utf-16"), ["é"]),
        (b"Audit, 2020\na,b,c\n1,2,3\n", "`header_row=`", Reading(header_row=2), [1]),
        (b"Audit\na,2020\n1,2\n3,4\n", "`header_row=`", Reading(header_row=2), [1, 3]),
    ],
)
def test_an_unclear_file_names_the_option_that_settles_it(tmp_path, content, option, reading, expected):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=option):
        read_table(tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv", reading)["a"].tolist() == expected


def test_other_columns_settle_a_thousands_mark_and_an_unread_one_needs_no_settling(tmp_path):
    for content, expected in {
        "a;b\n1.500;0,5\n": 1500,
        "a;b\n1.500;0.5\n": 1.5,
        "a,b\n1.500,1\n": 1.5,
        "a;b\n7;1,500\n": 7,
    }.items():
        (tmp_path / "t.csv").write_text(content)
        assert TableFile(tmp_path / "t.csv").frame(["A"]).to_dict("list") == {"A": [expected]}


def test_a_workbook_with_two_tables_needs_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="xlsxwriter") as book:
        for name in ("2019", "2020"):
            pd.DataFrame({"a": [int(name)]}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="sheets '2019', '2020': choose one with `sheet=`"):
        read_table(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", Reading(sheet="2020"))["a"].tolist() == [2020]


@pytest.mark.parametrize("values", [np.arange(200) / 7, np.arange(200) % 4 / 2, np.arange(200) % 4])
def test_a_stray_cell_never_turns_numbers_into_levels(values):
    cells = [f"{value:g}" for value in values]
    cells[8] = "clotted"
    with pytest.raises(InputError, match="'marker' holds numbers but row 9 is not a plain number"):
        cohort_of(TABLE.assign(marker=cells))


def test_grades_and_typeset_marks_are_one_level_but_genotypes_are_not():
    spelt = {
        "stage": ["I", "II", "III", "II"],
        "gene": ["AA", "Aa", "aa", "AA"],
        "site": ["St John's", "x-ray", "x-ray", "x-ray"],
    }
    clean = TABLE.assign(**{name: cells * 50 for name, cells in spelt.items()})
    messy = clean.copy()
    messy.loc[[1, 3], "stage"], messy.loc[[0, 1], "site"] = ["ii", "II."], ["St John\u2019s", "X\u2013ray"]
    assert fingerprint(messy) == fingerprint(clean)
    assert cohort_of(messy).schema.predictors[-2].levels == ("AA", "Aa", "aa")


def test_diagnosis_codes_and_bands_are_levels_and_the_user_is_told():
    codes = [*(f"{250 + k}.1" for k in range(17)), "V57", "E888", "V45"] * 10
    cohort = cohort_of(TABLE.assign(code=codes, visits=["0", "1", "2", ">2"] * 50))
    assert all("mixes numbers and text" in cohort.predictors.notes[name] for name in ("code", "visits"))


def test_text_stays_text_in_a_spreadsheet_and_reads_back(tmp_path):
    table = pd.DataFrame({"=id": ["=1+1", "@a", "-b", "007", "-1.5"], "risk": [-0.5, 1, 2, 3, 4]})
    for name in ("t.csv", "t.tsv", "t.xlsx"):
        write_table(table, tmp_path / name)
        assert read_table(tmp_path / name).to_dict("list") == table.to_dict("list")
    assert (
        (tmp_path / "t.csv").read_text().startswith("'=id,risk\n'=1+1,-0.5\n'@a,1.0\n'-b,2.0\n007,3.0\n-1.5,")
    )
    assert (
        CalamineWorkbook.from_path(tmp_path / "t.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()[1][0]
        == "=1+1"
    )
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")


def test_predict_keeps_ids_lines_up_with_the_file_and_warns_of_an_empty_row(store, tmp_path):
    table = TABLE.head(3).assign(mrn=["007", "=cmd", "12345678901234567891"]).rename(columns=str.upper)
    header, first, *rest = csv(table, sep=";", decimal=",").splitlines(True)
    (tmp_path / "t.csv").write_text(
        "".join(["Title\n", header, first, ";" * 9 + "\n", *rest, ";" * 9 + "\n"])
    )
    done = run(
        "predict",
        tmp_path / "t.csv",
        "--model",
        "default-died",
        "--store",
        store.root,
        "--keep",
        "MRN",
        "--out",
        tmp_path / "p.csv",
    )
    assert [line.split(",")[0] for line in (tmp_path / "p.csv").read_text().splitlines()] == [
        "MRN",
        "007",
        "",
        "'=cmd",
        "12345678901234567891",
    ]
    assert "every predictor is blank" in done.stderr and "row 2" in done.stderr
    assert done.stderr.count("row 2") == 1


def test_tables_past_the_limits_are_refused_before_they_are_loaded(tmp_path):
    (tmp_path / "wide.csv").write_text(("a," * 10_001 + "\n") * 2)
    (tmp_path / "long.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 2**18) * 4000)
    pd.DataFrame({"a": np.zeros(10_000_001, np.int8)}).to_parquet(tmp_path / "long.parquet")
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a"), sheet.write(1_000_000, 16_000, 1)
    for name, words in {
        "wide.csv": "10,000 columns",
        "long.csv.gz": "rows",
        "long.parquet": "rows",
        "far.xlsx": "cells",
    }.items():
        with pytest.raises(LimitError, match=words):
            read_table(tmp_path / name)
