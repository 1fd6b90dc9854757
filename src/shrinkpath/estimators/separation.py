"""What a user is told when an unpenalised fit has no finite coefficients."""

import warnings

from shrinkpath.encoding.messages import listed
from shrinkpath.estimators.base import Estimator
from shrinkpath.methods.separation import Separation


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
