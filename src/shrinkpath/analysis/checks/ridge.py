"""Ridge, which stands in for all methods when another loss is tried."""

from shrinkpath.analysis.validation import Validation
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import Designs
from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.generalised import for_family
from shrinkpath.methods.path import Predictor
from shrinkpath.methods.ridge import Ridge
from shrinkpath.runtime.threads import parallel_map
from shrinkpath.tuning.choice import Plan, Trial, choose


class TunedRidge:
    """At the penalty that tuning gives it under squared error."""

    def __init__(self, validation: Validation, own: DesignOptions) -> None:
        self.validation, self.method = validation, Ridge(per_weight=True)
        self.options = self.method.pose(DesignOptions(own.fit_intercept, keep=own.keep))
        trial = Trial(validation.dataset.whole, validation.splits)
        (choice,) = choose(Plan([self.method], self.options), validation.designs, [trial])
        self.alpha = choice.fit.values
        self.predicted = self.predict(validation.dataset.sample)
        """The mean of each held-out row under squared error."""

    def predict(self, sample: Sample, factor: float = 1.0) -> Vector:
        """The mean of each held-out row, with this multiple of the penalty."""
        validation, family = self.validation, sample.family
        designs = validation.designs
        method = self.method if family.name == "gaussian" else for_family(self.method, family)
        if sample is not validation.dataset.sample:
            designs = Designs(Dataset(sample, validation.dataset.folds))

        def fit(position: int) -> Predictor:
            design = designs.of(validation.nested[position][0].train, method.pose(self.options))
            return method.path(design, self.alpha * factor).predictor(design)

        count = len(validation.nested)
        predictors = parallel_map(fit, range(count), count * validation.dataset.fit_work)
        return family.inverse_link(validation.predict(predictors)[1][:, 0])
