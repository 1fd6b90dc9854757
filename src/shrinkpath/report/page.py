"""The report: a section for each of the reader's questions, in the order that they ask them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shrinkpath.analysis.call import call_source
from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.residuals import Residuals, Rows
from shrinkpath.encoding.messages import counted
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.effects import Effects
from shrinkpath.estimators.log_target import LogTarget
from shrinkpath.report.blocks import Section
from shrinkpath.report.destination import report_path
from shrinkpath.report.models import read_rows, unwrapped
from shrinkpath.report.render import write_page
from shrinkpath.report.sections import accuracy, answer, data, details, drivers, failures, methods
from shrinkpath.report.sections.glossary import with_terms_explained
from shrinkpath.report.sections.subject import Subject

_MOST_IN_TITLE = 4


def report_comparison(
    result: Comparison, path: Any, call: str | None = None, asked: Sequence[str] = ()
) -> None:
    """`asked` tells of what a command's options did to the data."""
    target, model = report_path(path), result.models[result.best_method]
    effects = Effects(model, result.log_target)
    _write(target, Subject(model, effects, result.residuals, call or result.call, asked, result))


def report_model_on(model: Estimator | LogTarget, path: Any, X: Any, y: Any, weights: Any) -> None:
    report_model(model, path, read_rows(model, X, y, weights))


def report_model(
    given: Estimator | LogTarget,
    path: Any,
    rows: Rows | None,
    call: str | None = None,
    asked: Sequence[str] = (),
) -> None:
    target, model = report_path(path), unwrapped(given)
    if call is None:
        weights = ", sample_weight" * (model.total_weight_ != model.n_samples_)
        call = call_source(type(model), **model.get_params())
        call = f"model = {call if model is given else f'sp.LogTarget({call})'}.fit(X, y{weights})"
        call += "  # and groups, if the fit had any" * hasattr(model, "cv_")
    residuals = None if rows is None else Residuals.of(model, rows)
    effects = Effects(model, model is not given)
    _write(target, Subject(model, effects, residuals, call, asked, rows=rows))


def _write(path: Path, subject: Subject) -> None:
    model, names = subject.model, subject.responses
    first = "What should I use" if subject.result else "What is the model"
    sections = [
        Section("answer", f"{first}, and how far off will it be?", answer.blocks(subject)),
        Section("accuracy", "Is it any good?", accuracy.blocks(subject)),
        Section("drivers", "What drives it?", drivers.blocks(subject)),
        Section("failures", "Where does it fail?", failures.blocks(subject)),
        Section("data", "What was done to the data?", data.blocks(subject)),
    ]
    if subject.result is not None:
        compared = methods.blocks(subject, subject.result)
        sections.append(Section("methods", "How did the methods compare?", compared))
    sections = with_terms_explained(sections, subject)
    sections.append(Section("details", "Details", details.blocks(subject)))
    what = ", ".join(names) if len(names) <= _MOST_IN_TITLE else counted(len(names), "response")
    size = f"{counted(model.n_samples_, 'row')} and {counted(model.n_features_in_, 'input')}"
    write_page(path, f"Predicting {what}", f"From {size}.", sections)
