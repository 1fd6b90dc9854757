"""The work of `--report`. Matplotlib loads only if one is asked for."""

import re
import shlex
import sys

from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.residuals import Rows
from shrinkpath.cli.console import busy, tell
from shrinkpath.cli.options import Columns, Output
from shrinkpath.cli.reading import check_output
from shrinkpath.encoding.table import Table
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.log_target import LogTarget
from shrinkpath.report.destination import report_path


def check_outputs(output: Output, *inputs: str) -> None:
    check_output(output.save, *inputs)
    check_output(output.report, *inputs)
    if output.report is not None:
        report_path(output.report)
    if output.save and output.report and output.save.resolve() == output.report.resolve():
        raise ValueError(f"--save and --report both name {output.save}.")


def write_report(
    result: Comparison | Estimator, table: Table, output: Output, columns: Columns | None
) -> None:
    if output.report is None:
        return
    command = shlex.join(["shrinkpath", *sys.argv[1:]])
    asked = [] if columns is None else _asked(columns)
    with busy("Writing the report"):
        from shrinkpath.report import page

        if isinstance(result, Comparison):
            page.report_comparison(result, output.report, command, asked)
        else:
            rows = Rows.of(table) if table.stream is None else None
            model = LogTarget(result) if table.log_target else result
            page.report_model(model, output.report, rows, command, asked)
    tell(f"Wrote the report to {output.report}.")
    if table.stream is not None:
        tell("It has no residuals, as the rows were read in blocks and not kept.")


def _asked(columns: Columns) -> list[str]:
    """What the options did to the data before any model saw it."""
    sentences = {
        "Left out {}, as asked.": _listed(columns.drop),
        "Took {} as categories, as asked.": _listed(columns.categorical),
        "Kept {} in every model, as asked.": _listed(columns.keep),
        "Took the weight of each row from {}.": columns.weights,
        "Kept rows with the same {} together when testing.": columns.groups,
    }
    return [sentence.format(names) for sentence, names in sentences.items() if names]


def _listed(options: list[str] | None) -> str:
    return re.sub(r",(?! )", ", ", ",".join(options or []))
