"""Where a report may be written. This is checked before any slow work."""

from pathlib import Path
from typing import Any

# Programs would open a file with one of these endings as something that it is not.
_OTHER_FORMATS = {
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".xls", ".xlsx", ".csv", ".tsv"),
    *(".json", ".md", ".tex", ".txt", ".ipynb", ".png", ".jpg", ".jpeg", ".svg", ".zip", ".gz"),
}


def report_path(path: Any) -> Path:
    target = Path(path)
    if target.is_dir():
        raise ValueError(f"{target} is a folder. Name a file to write.")
    if not target.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {target}: there is no folder {target.parent}.")
    if target.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(
            f"A report is a web page, so name it {target.with_suffix('.html')}, not {target}. "
            "For a PDF, print it from a browser."
        )
    return target
