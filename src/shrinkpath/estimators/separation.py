"""What a user is told when an unpenalised fit has no finite coefficients."""

import warnings
from dataclasses import replace

import numpy as np

from shrinkpath.design.routing import whole_design
from shrinkpath.encoding.messages import listed
from shrinkpath.estimators.base import Estimator
from shrinkpath.methods.family_inference import estimates_of
from shrinkpath.methods.family_problem import FamilyPath
from shrinkpath.methods.separation import Separation, find_separation
from shrinkpath.methods.unpenalised import unpenalised_fit
from shrinkpath.tuning.choice import Choice


class SeparationWarning(UserWarning):
    """Some columns predict the class, or a count of zero, without error in some rows."""


def describe_separation(model: Estimator, separation: Separation, n: int) -> str:
    names = listed(model.coef_names_[column] for column in separation.columns) or "the intercept"
    rows = f"all {n:,} rows" if separation.n_rows == n else f"{separation.n_rows:,} of {n:,} rows"
    fault = f"The classes are separated by {names} in {rows}"
    if not model.family_.has_classes:
        fault = f"The response is always 0 in {rows}, which are separated by {names}"
    return (
        f"{fault}, so no finite estimate exists: the size of the coefficients involved means "
        "nothing. Merge or leave out those columns, or use a penalty, as in Ridge."
    )


def report_separation(model: Estimator, separation: Separation | None) -> None:
    """In the model's notes, and as a warning."""
    if separation is not None:
        model.notes_.append(describe_separation(model, separation, model.n_samples_))
        warnings.warn(model.notes_[-1], SeparationWarning, stacklevel=5)


def report_separation_in_subset(model: Estimator, choice: Choice) -> None:
    """For an unpenalised fit on some of the design's columns."""
    design, fit = choice.design, choice.fit
    if not isinstance(fit, FamilyPath) or fit.family.link_name == "identity":
        return
    standardizer = design.standardizer
    used = np.append(standardizer.columns[fit.columns[fit.coef[0].any(axis=0)]], standardizer.kept)
    others = np.setdiff1d(np.arange(len(standardizer.deviations)), used)
    subset = whole_design(design.dataset, replace(design.options, keep=(), exclude=tuple(others)))
    report_separation(model, find_separation(subset, fit.family, estimates_of(design, fit)))


def report_separation_in_kept(model: Estimator, choice: Choice) -> None:
    """For a penalised fit, whose kept columns have no penalty to hold them."""
    design, fit, kept = choice.design, choice.fit, choice.design.standardizer.kept
    if len(kept) and isinstance(fit, FamilyPath) and design.dataset.holds_rows:
        null = unpenalised_fit(design, fit.family, np.arange(0))
        report_separation_in_subset(model, Choice(design, null))
