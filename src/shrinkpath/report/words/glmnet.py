"""A fitted penalty in the terms of R's glmnet, which scales y and the penalty factors."""

from typing import Any

import numpy as np

from shrinkpath.encoding.arguments import columns_of, per_column

# Those that glmnet knows by name.
_FAMILIES = ("gaussian", "binomial", "multinomial", "poisson")


def describe_in_glmnet(model: Any, alpha: float, l1_ratio: float) -> list[str]:
    """A line for the summary. `alpha` is on the scale of the elastic net."""
    encoding, deviations = model.encoding_, model.response_deviations_
    if model.family_.name not in _FAMILIES:
        return []
    if model.family_.name != "gaussian":  # it scales y only for squared error
        deviations = np.ones(1)
    elif model.offset_ is not None:  # and first takes the offset from y
        deviations = np.sqrt([model.null_deviance_ / model.total_weight_])
    if len(deviations) > 1 or not deviations[0] or not np.isfinite(alpha):
        return []
    factors = per_column(encoding, model.penalty_factor)
    factors[np.isinf(factors)] = 1.0
    factors[columns_of(encoding, model.keep)] = 0.0
    stretch = l1_ratio + (1 - l1_ratio) * deviations[0]
    line = f"In glmnet: lambda = {alpha * stretch * factors.mean():.6g}, "
    line += f"alpha = {l1_ratio / stretch:.6g}"
    if (factors != 1).any():
        line += ", with the same penalty factors (0 for a kept column)"
    if model.standardize and (encoding.factors or encoding.indicators):
        line += "; roughly, as glmnet scales up rare levels"
    return [f"{line}."]
