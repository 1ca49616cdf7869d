"""For the client's lowest environment: read and write tables, and print a server's predictions."""

import json
import sys
from pathlib import Path

from prognograph_client import Client
from prognograph_core.errors import InputError
from prognograph_core.tables import read_table, write_table

address = sys.argv[1]
patients_file = Path(sys.argv[2])
patients = read_table(patients_file)
for suffix in (".parquet", ".xlsx"):
    write_table(patients, patients_file.with_suffix(suffix))
    assert read_table(patients_file.with_suffix(suffix)).shape == patients.shape

patients_file.with_suffix(".sav").write_text("not from SPSS")
try:
    read_table(patients_file.with_suffix(".sav"))
    raise AssertionError("a damaged file was read")
except InputError:
    pass

with Client(address) as client:
    answers = {name: client.predict(name, patients) for name in sys.argv[3:]}
json.dump({name: answer.values.tolist() for name, answer in answers.items()}, sys.stdout)
