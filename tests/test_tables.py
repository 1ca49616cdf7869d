import gzip

import numpy as np
import pandas as pd
import pytest

from fuzzing import mutations
from patients import cohort_of, make_patients
from prognograph.arguments import frame_of
from prognograph_core.errors import InputError
from prognograph_core.tables import read_table

CLEAN = "age,dose,drug\n61,1.5,None\n70,,aspirin\n"


def read(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n70", "\n   \n70"),
        "age;dose;drug\n61;1,5;None\n70;;aspirin\n",
        " age , dose ,drug\n 61 ,  1.50,None\n\n70,NA,aspirin\n\n",
        '"age","dose","drug"\n"61","15e-1","None"\n"70","?","aspirin"',
    ],
)
def test_ways_of_saving_a_table_read_alike(tmp_path, content):
    expected = pd.DataFrame({"age": [61.0, 70.0], "dose": [1.5, np.nan], "drug": ["None", "aspirin"]})
    pd.testing.assert_frame_equal(read(tmp_path, content), expected)


def test_a_typeset_minus_sign(tmp_path):
    assert read(tmp_path, "a,b\n−1.5,1\n2,1\n")["a"].tolist() == [-1.5, 2]


def test_a_note_may_span_lines(tmp_path):
    assert read(tmp_path, 'a,b,note\n1,2,"tired,\nbut well"\n3,4,\n')["note"][0] == "tired,\nbut well"


def test_gzip(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz").equals(read(tmp_path, CLEAN))


def test_csv_parquet_and_dataframe_give_one_cohort(tmp_path):
    table = make_patients()
    table.to_csv(tmp_path / "t.csv", index=False)
    table.astype({"ward": "category", "smoker": "boolean", "died": "Int8"}).to_parquet(tmp_path / "t.parquet")
    tables = [table, read_table(tmp_path / "t.csv"), read_table(tmp_path / "t.parquet")]
    assert len({cohort_of(each).data_hash() for each in tables}) == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("id,b\n1,2\n2,3\nTotal,5\n,\n", "last row, 3, is a total"),
        ('a,b,c\n1,2,x\n1,2,"SECRET\n3,4,y\n5,6,z\n', "quotation mark in row 2 is never closed"),
        ('a,b,c,d\n1,"SECRET,2,3\n4,"x,5,6\n', "quotation mark in row 1 is never closed"),
        ("a,b\n", "has no rows"),
        ("a,b\n1,2\nSECRET\n", "line 3 has 1 cells"),
        ("a,b\n1,2,SECRET\n", "line 2 has 3 cells"),
        (b"a,b\n1,SECRET\xe9\n", "UTF-8"),
    ],
)
def test_a_bad_file_is_explained_without_quoting_it(tmp_path, content, words):
    with pytest.raises(InputError, match=words) as raised:
        read(tmp_path, content)
    assert "SECRET" not in str(raised.value)


def test_files_are_joined_by_column_name(tmp_path):
    for name, content in {"1": "a,b\n1,x\n", "2": "b,a\ny,2\n", "3": "a,c\n3,z\n"}.items():
        (tmp_path / name).write_text(content)
    assert frame_of([tmp_path / "1", tmp_path / "2"], {}).to_dict("list") == {"a": [1, 2], "b": ["x", "y"]}
    with pytest.raises(InputError, match="has 'b', 'c'"):
        frame_of([tmp_path / "1", tmp_path / "3"], {})


def test_a_mangled_file_is_typed_or_refused(tmp_path):
    table = make_patients(25).round(1).assign(day="2020-01-31")[["age", "ward", "day", "died"]]
    results = set()
    for content in mutations(b"Title\n" + table.to_csv(sep=";", decimal=",", index=False).encode(), 400):
        try:
            results.add(type(cohort_of(read(tmp_path, content))))
        except InputError:
            results.add(InputError)
    assert len(results) == 2
