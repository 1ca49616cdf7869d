"""Options that several commands share."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from prognograph_core.errors import InputError

if TYPE_CHECKING:
    from prognograph_trainer.cohort import ColumnChoices


def list_option(text: str) -> Any:
    return typer.Option(metavar="A,B", help=text, show_default=False)


GRAPH_FORMATS = ".json, .svg, .dot, .graphml or .dagitty"
TABLE_HELP = "CSV, Excel, Parquet, SAS, Stata or SPSS, with one row for each patient."
OUT_HELP = "A .csv, .tsv, .parquet or .xlsx to write"
DEFAULT_STORE = Path("~/.prognograph/store")

StoreOption = Annotated[
    Path, typer.Option("--store", envvar="PROGNOGRAPH_STORE", metavar="DIR", help="The folder of models.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ServerOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Ask this server instead of reading the store.")
]
RayOption = Annotated[
    str | None, typer.Option(metavar="local|ADDRESS", help="Run on a private or an existing Ray cluster.")
]
DeviceOption = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option(help="`auto` takes a GPU if the job is large enough to gain."),
]
SeedOption = Annotated[int, typer.Option(help="The same seed repeats a run.")]
FeaturesOption = Annotated[list[str] | None, list_option("Use only these columns.")]
IgnoreOption = Annotated[
    list[str] | None, list_option("Leave these out, such as any known only after the outcome.")
]
CategoricalOption = Annotated[
    list[str] | None, list_option("Read these as categories, even if coded as numbers.")
]
NumericOption = Annotated[list[str] | None, list_option("Read these as quantities.")]
KnowledgeOption = Annotated[
    Path | None, typer.Option(metavar="FILE.yaml", help="Time tiers, and required and forbidden edges.")
]
EventOption = Annotated[list[str] | None, list_option("The outcome's values that mean the event.")]
KeepOption = Annotated[list[str] | None, list_option("Copy these columns, such as an ID, to the output.")]
VersionOption = Annotated[str | None, typer.Option(help="By default, the live one.")]
TableArgument = Annotated[Path, typer.Argument(metavar="FILE", help=TABLE_HELP)]
ModelArgument = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]


def check_output(out: Path, source: Path | None = None) -> None:
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"cannot write {out}: give a file in a folder that exists")
    if source and source.exists() and out.exists() and out.samefile(source):
        raise InputError(f"--out would overwrite the input file {source}")


def check_table_output(out: Path, source: Path | None = None) -> None:
    from prognograph_core.tables import check_table_file

    check_output(out, source)
    check_table_file(out)


def check_graph_output(out: Path, source: Path | None = None) -> None:
    from prognograph_core.graphs.writing import check_graph_file

    check_output(out, source)
    check_graph_file(out)


def items(uses: list[str] | None) -> tuple[str, ...]:
    """Read each use of a list option as a CSV line, so that a name with a comma can be quoted."""
    lines = csv.reader(uses or [], skipinitialspace=True)
    return tuple(item.strip() for line in lines for item in line if item.strip())


def column_choices(
    features: list[str] | None,
    ignore: list[str] | None,
    numeric: list[str] | None,
    categorical: list[str] | None,
    allow: list[str] | None = None,
) -> "ColumnChoices":
    from prognograph_trainer.cohort import ColumnChoices

    return ColumnChoices(items(features), items(ignore), items(numeric), items(categorical), items(allow))
