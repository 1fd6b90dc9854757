"""New rows that get an interval, and the variance of what they lack."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from shrinkpath.design.sample import dense
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.sparse import is_sparse
from shrinkpath.estimators import parameters
from shrinkpath.estimators.missingness import Missingness, columns_using, level_columns
from shrinkpath.linalg.arrays import Mask, Matrix, Stack, Vector
from shrinkpath.methods.wald import ratio
from shrinkpath.streaming.blocks import collected

_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class NewRows:
    encoding: Encoding
    missingness: Missingness | None
    X: Any
    noise_shares: Matrix
    """(rows, responses or 1): the multiple of the noise variance that each interval takes in."""
    unseen: dict[int, Mask]
    """By the position of a categorical input, the rows with a level that training lacked."""
    missing: dict[int, Mask]
    """By the position of any input, the rows in which its value is unknown."""

    @classmethod
    def read(
        cls, encoding: Encoding, missingness: Missingness | None, X: Any, kind: str, weights: Any
    ) -> "NewRows":
        noisy = parameters.option("kind", kind, ("prediction", "confidence")) == "prediction"
        numbers, codes = encoding.read(*collected(X))
        precisions = parameters.precisions(weights, numbers.shape[0])
        if not noisy and (precisions != 1).any():
            raise ValueError('sample_weight is for the noise, which kind="confidence" leaves out.')
        shares = noisy / precisions[:, None] * (missingness.noise_share if missingness else 1.0)

        encoded, missing = encoding.encode(numbers, codes), {}
        if encoding.fills is not None and not is_sparse(numbers):
            positions = np.delete(np.arange(encoding.n_inputs), list(encoding.factors))
            absent = np.isnan(numbers)
            missing = {int(positions[j]): absent[:, j] for j in np.flatnonzero(absent.any(axis=0))}
            encoded = np.where(absent, encoding.fills, numbers) if encoding.is_identity else encoded
        flags = missingness.flags if missingness else ()
        for position, columns in level_columns(encoding).items():
            missing[position] = np.append(np.isin(columns, flags), False)[codes[position]]
        unseen = {j: (c < 0) | (encoding.factors[j].shares[c] == 0) for j, c in codes.items()}
        encoded = encoded.tocsr() if is_sparse(encoded) else encoded  # type: ignore[attr-defined]
        return cls(encoding, missingness, encoded, shares, _found(unseen), _found(missing))

    @property
    def lacking(self) -> Mask:
        masks = [np.zeros(self.X.shape[0], bool), *self.unseen.values(), *self.missing.values()]
        return np.any(masks, axis=0)

    def blocks(self, cells_per_row: int) -> Iterator[tuple[slice, Matrix]]:
        height = max(1, _BLOCK_CELLS // cells_per_row)
        for start in range(0, self.X.shape[0], height):
            yield slice(start, start + height), dense(self.X[start : start + height])

    def widened(
        self, limits: Stack, level: float, coef: Matrix, coef_sd: Vector, deviations: Vector
    ) -> Stack:
        """`limits`, (rows, responses, 2), with the unknown part of each row added.

        `coef_sd` is the posterior's, if shrinkage has made the coefficients too small.
        """
        rows = np.flatnonzero(self.lacking)
        if not len(rows) or not 0 < level < 1:
            return limits
        lower, upper = np.moveaxis(limits[rows], -1, 0)
        added, spread = self._unknown(rows, coef, (coef_sd * deviations) ** 2, deviations)
        variance = ((upper - lower) / (2 * special.ndtri((1 + level) / 2))) ** 2 + added
        df = np.where(spread > 0, ratio(variance**2, spread), np.inf)
        margin = special.stdtrit(df, (1 + level) / 2) * np.sqrt(variance)
        limits[rows] = ((lower + upper) / 2)[..., None] + margin[..., None] * [-1, 1]
        return limits

    def _unknown(self, rows: Any, coef: Matrix, doubt: Vector, deviations: Vector) -> Stack:
        """Its variance, and the sum of variance^2 / df over its parts: (2, rows, responses)."""
        encoding, result = self.encoding, np.zeros((2, len(rows), len(coef)))
        positions = sorted(self.unseen.keys() | self.missing.keys())
        uses = columns_using(encoding, [encoding.inputs[j] for j in positions])
        uses[:, encoding.structure.indicators] = 0
        for position, columns in level_columns(encoding).items():
            uses[:, columns], shares = 0, encoding.factors[position].shares
            effects = coef[:, columns] - (coef[:, columns] @ shares)[:, None]
            among, repeat = effects**2 @ shares, float(shares @ shares)
            if position in self.missing:
                result[0, self.missing[position][rows]] += among + doubt[columns].sum()
            if position in self.unseen and repeat < 1:
                # A new level is one more draw, and the 1 / repeat seen ones are a small sample.
                new, at = among * (1 + repeat) / (1 - repeat), self.unseen[position][rows]
                result[0, at] += new + doubt[columns].sum()
                result[1, at] += new**2 / max(1 / repeat - 1, 1)

        columns = np.flatnonzero(uses.any(axis=0))
        uses, root = uses[:, columns], self._root(columns, deviations)
        none = np.zeros(self.X.shape[0], bool)
        lacks = np.array([self.unseen.get(j, none) | self.missing.get(j, none) for j in positions])
        height = max(1, _BLOCK_CELLS // (1 + len(coef) * sum(root.shape)))
        for start in range(0, len(rows), height):
            unknown = lacks[:, rows[start : start + height]].T @ uses > 0
            errors = (unknown[:, None] * coef[:, columns]) @ root.T
            variance = np.vecdot(errors, errors) + (unknown @ doubt[columns])[:, None]
            result[0, start : start + height] += variance
        return result

    def _root(self, columns: Any, deviations: Vector) -> Matrix:
        """Of the covariance of these columns. Those that the model has none for are independent."""
        known, root = np.zeros(len(columns), bool), np.zeros((0, len(columns)))
        if (missingness := self.missingness) is not None:
            known = np.isin(columns, missingness.columns)
            root = np.zeros((len(missingness.root), len(columns)))
            root[:, known] = missingness.root[:, missingness.columns.searchsorted(columns[known])]
        others = np.flatnonzero(~known)[:, None] == np.arange(len(columns))
        return np.vstack((root, others * deviations[columns]))


def _found(masks: dict[int, Mask]) -> dict[int, Mask]:
    return {position: mask for position, mask in masks.items() if mask.any()}
