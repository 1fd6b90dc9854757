"""What counts as a missing value."""

import csv
import io
import shlex
import sys
from collections.abc import Iterable
from typing import Any

MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a", "n.a.", "(na)", "<na>", "nan", "null", "\\n", "missing"}
    | {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#spill!"}
    | {"?", ".", "..", "...", "\N{HORIZONTAL ELLIPSIS}", ":"}
    | {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
"""How people and programs write "no value", in lower case."""

MISSING_AMONG_NUMBERS = "(?i)^({})$".format(
    "|".join(
        [
            r"[-_.:*/?#\u2013\u2014\u2212\u2020\u2021\u2026\u2022\u00b7 ]+",
            r"none|nat|undefined|not available|not applicable|no data|k\. ?a\.",
            r"\.[a-z_]",  # Stata and SAS
            r": ?[a-z]{1,3}",  # Eurostat, with the reason
            r"\([a-z]\)|\[[a-z]\]",  # the US Census Bureau and the UK's statistical service
            r"-nan(\(ind\))?|-?1\.#(ind|qnan)0*",  # C libraries
            r"#[a-z]+[!?]",  # spreadsheets
        ]
    )
)
"""A pattern for further marks. Among text they may be levels, as "None" and "***" often are."""


def pandas_na() -> Any:
    """Or None if pandas is not loaded, as no cell can hold its NA then."""
    return getattr(sys.modules.get("pandas"), "NA", None)


def are_absent(cells: Iterable[Any]) -> list[bool]:
    """Whether each Python object is None, NaN, NaT or pandas' NA."""
    na = pandas_na()
    return [cell is None or cell is na or cell != cell for cell in cells]


def advise_na_values(codes: Iterable[str]) -> str:
    """The option that makes these cells missing, ready to be pasted into a shell."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(codes)
    return f"--na-values={shlex.quote(line.getvalue())}"
