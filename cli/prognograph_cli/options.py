"""Options that several commands share."""

import csv
import inspect
import os
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from prognograph_core.errors import InputError

if TYPE_CHECKING:
    from prognograph_core.tables import TableFile
    from prognograph_trainer.cohort.answers import Answers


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
SeedOption = Annotated[int, typer.Option(help="The same seed repeats a run.")]
KeepOption = Annotated[list[str] | None, list_option("Copy these columns, such as an ID, to the output.")]
ExportOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the report's tables as CSV, and its figures as SVG.")
]
VersionOption = Annotated[str | None, typer.Option(help="By default, the live one.")]
TablesArgument = Annotated[list[Path], typer.Argument(metavar="FILE...", help=TABLE_HELP)]
TableArgument = Annotated[Path, typer.Argument(metavar="FILE", help=TABLE_HELP)]
ModelArgument = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]


def open_table(file: Path, keywords: dict[str, Any], known: Answers | None = None) -> TableFile:
    """For a command that also copies columns from the file. It takes the reading options from `keywords`."""
    from prognograph_core.tables import TableFile
    from prognograph_core.tables.layout import Reading

    reading = {name: keywords.pop(name, default) for name, default in vars(Reading()).items()}
    return TableFile(file, Reading(**(known.completing(None, reading) if known else reading)))


def check_output(out: Path, *sources: Path | None) -> None:
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"cannot write {out}: give a file in a folder that exists")
    for source in (path.expanduser() for path in sources if path):
        if source.exists() and out.exists() and out.samefile(source):
            raise InputError(f"writing {out} would overwrite the input file {source}")


def check_folder_output(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"cannot write into {folder}: {nearest} is not a writable folder")


def check_table_output(out: Path, *sources: Path | None) -> None:
    from prognograph_core.tables import check_table_file

    check_output(out, *sources)
    check_table_file(out)


def check_graph_output(out: Path, source: Path | None = None) -> None:
    from prognograph_core.graphs.writing import check_graph_file

    check_output(out, source)
    check_graph_file(out)


def items(uses: list[str] | None) -> tuple[str, ...]:
    """Read each use of a list option as a CSV line, so that a name with a comma can be quoted."""
    lines = csv.reader(uses or [], skipinitialspace=True)
    return tuple(item.strip() for line in lines for item in line if item.strip())


def _option(kind: Any, text: str, *flags: str, **settings: Any) -> Any:
    return Annotated[kind | None, typer.Option(*flags, help=text, **settings)]


def _names(text: str) -> Any:
    return Annotated[list[str] | None, list_option(text)]


def _column(text: str) -> Any:
    return _option(str, text, metavar="COL")


_reading = partial(_option, rich_help_panel="Reading files")
READING = {
    "missing": _reading(
        list[str], "Cells that mean unknown, such as 999, or COL=999 for one column.", metavar="A,B"
    ),
    "sheet": _reading(str, "The workbook's sheet.", metavar="NAME"),
    "header_row": _reading(int, "The row of column names, from 1.", min=1, metavar="N"),
    "decimal": _reading(Literal["point", "comma"], "The decimal mark, if 1,234 is unclear."),
    "encoding": _reading(str, "Of text that is not UTF-8, such as windows-1252.", metavar="NAME"),
    "codes": _reading(bool, "Read Stata's and SPSS's codes, and not their labels.", "--codes"),
}
_KEYWORDS = READING | {
    "features": _names("Use only these columns."),
    "ignore": _names("Leave these out, such as any known only after the outcome."),
    "categorical": _names("Read these as categories, even if coded as numbers."),
    "numeric": _names("Read these as quantities."),
    "allow": _names("Keep these in spite of a question, such as whether they give the outcome away."),
    "time": _option(str, "The time to the event or to leaving, or two dates.", metavar="COL|START..END"),
    "horizon": Annotated[
        list[str] | None,
        typer.Option(metavar="H,...", help="Give the risk before these times, in --time's units."),
    ],
    "entry": _column("The time at which each row's follow-up began, if not at 0."),
    "weight": _column("Sampling weights: how many patients each row stands for."),
    "event": _names("The outcome's values that mean the event."),
    "censored": _names("The values that mean lost to follow-up. Any others compete."),
    "competing": _option(bool, "Leaving rules the event out, as discharge alive does.", "--competing"),
    "year": _column("A year or date: also test each year on those before."),
    "group": _column("A patient or site, whose rows are kept together. Or `none`."),
    "subgroups": _names("Also report results by these columns."),
    "threshold": Annotated[
        list[str] | None,
        typer.Option(metavar="P,...", help="Risks at which one would act, such as 0.1,0.2 or 20%."),
    ],
    "compare": Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="An existing score or risk, to set beside the model."),
    ],
    "knowledge": _option(
        Path, "Time tiers, edges, labels, and answers to the table's questions.", metavar="FILE.yaml"
    ),
    "assumptions": _option(
        bool,
        "Order the columns by their names and values, as is the default.",
        "--assumptions/--no-assumptions",
    ),
    "preset": _option(Literal["default", "paper"], "`paper` is the published model, and slow."),
    "baselines": _names("Models to compare with, `all` or `none`. By default linear, boosting and any cox."),
    "kappa": _names("Weights of the outcome loss to try. By default, 0.1,0.25,0.5,0.75,0.9."),
    "folds": _option(int, "Folds of cross-validation. By default, 10."),
    "ray": _option(str, "Run on a private or an existing Ray cluster.", metavar="local|ADDRESS"),
    "device": _option(Literal["auto", "cpu", "cuda"], "By default `auto`: a GPU if the job is large enough."),
    "seed": _option(int, "The same seed repeats a run. By default, 0."),
    "accept": _names("Columns whose change is real, and no fault in the data."),
    "method": _option(
        Literal["joint", "order", "pc", "ges", "hill-climb", "mmhc"],
        "`joint` (the default) and `order` learn curves. The others are the classical ones.",
    ),
    "test": _option(Literal["mixed", "fisher-z", "chi2", "g2"], "For pc and mmhc. By default, mixed."),
    "alpha": _option(float, "The test's level. By default, 0.05."),
    "score": _option(
        Literal["bic", "aic", "bdeu"],
        "For ges, hill-climb, mmhc and order. By default bic, or bdeu if all is discrete.",
    ),
    "resamples": _option(int, "Searches on random halves, for each edge's stability. By default, 20."),
    "adjust": _names("The confounders. With --graph, it checks them."),
    "randomised": _option(bool, "Chance chose the treatment.", "--randomised", "--randomized"),
    "population": _option(Literal["all", "treated"], "Whose average effect it is. By default, all."),
    "treated": _option(str, "The main arm or dose. By default, the last arm.", metavar="VALUE"),
    "control": _option(str, "Needed unless an arm is 0, no, placebo or the like.", metavar="VALUE"),
    "by": _names("Also estimate within subgroups of these columns."),
}
COLUMNS = ("features", "ignore", "categorical", "numeric", "allow")


def keywords(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options, and those for reading files, as its `**keywords`.

    They are the library's own keywords. One that is not given is left out, so defaults are written once.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        added = {name: _KEYWORDS[name] for name in (*names, *READING)}

        @wraps(command)
        def wrapped(**arguments: Any) -> None:
            given = {name: value for name in added if (value := arguments.pop(name)) is not None}
            command(
                **arguments, **{name: items(v) if isinstance(v, list) else v for name, v in given.items()}
            )

        declared = list(inspect.signature(command).parameters.values())[:-1]
        declared += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in added.items()
        ]
        wrapped.__dict__["__signature__"] = inspect.Signature(declared)
        return wrapped

    return decorate
