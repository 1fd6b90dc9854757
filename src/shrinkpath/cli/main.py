"""The commands. Each imports its work when it runs, so that `--help` is instant."""

import gc
import os
from pathlib import Path
from typing import Annotated

import typer

import shrinkpath
from shrinkpath.cli.console import reporting, show
from shrinkpath.cli.options import (
    AsJson,
    Columns,
    File,
    MethodParameters,
    Output,
    Scheduler,
    Tuning,
    expanded,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_Method = Annotated[
    str,
    typer.Option(
        help="A class name in lower case with hyphens: least-squares, ridge, elastic-net... "
        "A wrong one lists them all.",
        metavar="NAME",
    ),
]


def _examples(*commands: str) -> str:
    return "\n\n".join(["Examples:", *(f"shrinkpath {command}" for command in commands)])


def _show_version(asked: bool) -> None:
    if asked:
        show(f"shrinkpath {shrinkpath.__version__}")
        raise typer.Exit


@app.callback(epilog=_examples("demo", "compare houses.csv --target price"))
def shrinkpath_command(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Which linear model should I use, and how good is it really?"""


@app.command()
@expanded
def demo(output: Output) -> None:
    """Compare the methods on scikit-learn's diabetes data, and write shrinkpath-demo.html."""
    with reporting():
        from shrinkpath.cli import fitting

        fitting.demo(output)


@app.command(
    epilog=_examples(
        "compare houses.csv --target price --log-target --drop id --save model.json",
        "compare visits.xlsx --target cost --groups patient --method ridge,lasso",
    )
)
@expanded
def compare(
    source: File,
    columns: Columns,
    tuning: Tuning,
    output: Output,
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "--methods",
            help="Compare only these. linear and all name sets; boosting adds a yardstick.",
            metavar="NAME,NAME",
        ),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(help="Predict each fold from earlier rows, by this column.", metavar="COLUMN"),
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Tune every method, and estimate each one's error on new rows.

    --save keeps the simplest model that ties with the best, fitted on all rows.
    """
    with reporting():
        from shrinkpath.cli import fitting

        fitting.compare(source, columns, method, time, tuning, output, scheduler)


@app.command(
    epilog=_examples(
        "fit houses.csv --target price --method lasso --rule 1se --save model.json",
        "fit houses.csv --target price --method ridge --df 5 --json",
    )
)
@expanded
def fit(
    source: File,
    columns: Columns,
    tuning: Tuning,
    parameters: MethodParameters,
    output: Output,
    method: _Method = "lasso",
    scheduler: Scheduler = None,
) -> None:
    """Fit one method, tuning whatever is not given, and print its coefficients."""
    with reporting():
        from shrinkpath.cli import fitting

        fitting.fit(source, columns, method, parameters, tuning, output, scheduler)


@app.command(
    epilog=_examples(
        "predict model.json new.csv --copy id -o predictions.csv",
        "predict model.json new.xlsx --interval 0.95",
    )
)
@expanded
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL.json", help="Written by --save.")],
    source: File,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write to a .csv, .tsv or .parquet.", metavar="FILE"),
    ] = None,
    copy: Annotated[
        list[str] | None,
        typer.Option(help="Put this column beside the predictions; repeatable.", metavar="COLUMN"),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(help="Add prediction intervals, such as 0.9.", metavar="LEVEL"),
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="Each new row's weight, for intervals.", metavar="COLUMN")
    ] = None,
) -> None:
    """Predict each row of a file, in order, as CSV."""
    with reporting():
        from shrinkpath.cli import predicting

        predicting.predict(model, source, output, copy, interval, weights)


@app.command(epilog=_examples("stability houses.csv --target price --method forward-stepwise"))
@expanded
def stability(
    source: File,
    columns: Columns,
    tuning: Tuning,
    parameters: MethodParameters,
    method: _Method = "lasso",
    resamples: Annotated[int, typer.Option(help="The number of subsamples.", metavar="N")] = 100,
    subsample: Annotated[float, typer.Option(help="Their share of the rows.", metavar="X")] = 0.5,
    as_json: AsJson = False,
) -> None:
    """Count how often a method selects each term, when tuned afresh on random subsamples."""
    with reporting():
        from shrinkpath.cli import selecting

        selecting.stability(
            *(source, columns, method, parameters, tuning),
            resamples=resamples,
            subsample=subsample,
            as_json=as_json,
        )


@app.command(
    epilog=_examples(
        "infer houses.csv --target price --by multi-split",
        "infer trial.csv --target outcome --keep treatment",
    )
)
@expanded
def infer(
    source: File,
    columns: Columns,
    tuning: Tuning,
    parameters: MethodParameters,
    method: _Method = "lasso",
    by: Annotated[
        str | None,
        typer.Option(
            help="split (default), multi-split, or double-selection (default with --keep).",
            metavar="NAME",
        ),
    ] = None,
    level: Annotated[float, typer.Option(help="Of the intervals.", metavar="X")] = 0.95,
    splits: Annotated[int, typer.Option(help="How many multi-split pools.", metavar="N")] = 50,
    as_json: AsJson = False,
) -> None:
    """Give intervals and p-values that stay valid although a method selected the terms."""
    with reporting():
        from shrinkpath.cli import selecting

        selecting.infer(
            *(source, columns, method, parameters, tuning),
            by=by,
            level=level,
            splits=splits,
            as_json=as_json,
        )


@app.command("warm-up")
def warm_up() -> None:
    """Compile every method now, so that no later run has to. Use it in images and CI."""
    with reporting():
        from shrinkpath.cli import warming

        show(warming.warm_up())


def main() -> None:
    # NumPy and SciPy each bring an OpenBLAS, whose idle threads would spin against the other's.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Polars would hold more Parquet row groups ahead of us the more cores there are.
    os.environ.setdefault("POLARS_ROW_GROUP_PREFETCH_SIZE", "4")
    # Searching the libraries' objects for cycles, as they load and at exit, is a fifth of a run.
    gc.set_threshold(100_000)
    try:
        app(prog_name="shrinkpath")
    finally:
        gc.freeze()
