"""The work of `--report`. Matplotlib loads only if one is asked for."""

import shlex
import sys

from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.residuals import Rows
from shrinkpath.cli.console import busy, tell
from shrinkpath.cli.data import check_output
from shrinkpath.cli.options import Columns, Output
from shrinkpath.encoding.table import Table
from shrinkpath.estimators.base import Estimator


def check_outputs(output: Output, *inputs: str) -> None:
    check_output(output.save, *inputs)
    check_output(output.report, *inputs)
    if output.save and output.report and output.save.resolve() == output.report.resolve():
        raise ValueError(f"--save and --report both name {output.save}.")


def write_report(
    result: Comparison | Estimator, table: Table, output: Output, columns: Columns | None
) -> None:
    if output.report is None:
        return
    command = shlex.join(["shrinkpath", *sys.argv[1:]])
    with busy("Writing the report"):
        from shrinkpath.report import page

        if isinstance(result, Comparison):
            page.report_comparison(result, output.report, command)
        else:
            rows = Rows.of(table) if table.stream is None else None
            page.report_model(result, output.report, rows, command)
    tell(f"Wrote the report to {output.report}.")
    if table.stream is not None:
        tell("It has no residuals, as the rows were read in blocks and not kept.")
