"""Where a report may be written. This is checked before any slow work."""

from pathlib import Path
from typing import Any

from shrinkpath.io.writing import require_writable

# Programs would open a file with one of these endings as something that it is not.
_OTHER_FORMATS = {
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".xls", ".xlsx", ".csv", ".tsv"),
    *(".json", ".md", ".tex", ".txt", ".ipynb", ".png", ".jpg", ".jpeg", ".svg", ".zip", ".gz"),
}


def report_path(path: Any) -> Path:
    target = Path(path)
    require_writable(target)
    if target.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(
            f"A report is a web page, so name it {target.with_suffix('.html')}, not {target}. "
            "For a PDF, print it from a browser."
        )
    return target
