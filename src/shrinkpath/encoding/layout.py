"""Where the columns of each term stand in X."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.structure import Structure
from shrinkpath.encoding.sparse import join_columns
from shrinkpath.encoding.terms.base import Rows, Term
from shrinkpath.encoding.terms.factor import Factor
from shrinkpath.encoding.terms.number import Curve
from shrinkpath.encoding.terms.product import Product
from shrinkpath.linalg.arrays import IndexMatrix, Indices, Mask, Vector
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.memory import require_memory


class Layout:
    """Terms in order, each followed by the indicators of missing values that it introduces.

    Terms of the same inputs share an indicator. *Plain* terms, which are a numeric input as it
    is, are handled together as arrays, since wide data has many thousands.
    """

    def __init__(
        self,
        sources: Indices,
        others: dict[int, Term],
        places: Mapping[str, int],
        incomplete: Mask,
        fills: Vector | None,
    ) -> None:
        """`sources` has each term's column of the numeric inputs, or -1 if it is in `others`.

        `incomplete` and `fills` have an entry for each numeric input; `places` is as in `Rows`.
        """
        self.others, self._input_places, self._incomplete = others, places, incomplete
        self._plain = np.flatnonzero(sources >= 0)
        self._sources = sources[self._plain]
        self._marked = incomplete[self._sources]
        self._fills = None if fills is None else fills[self._sources]
        widths = np.ones(len(sources), dtype=np.int64)
        widths[self._plain] += self._marked

        self._flags: dict[tuple[int, ...], tuple[int, int, str]] = {}
        """For the numeric inputs of each further indicator: its term, its offset and its name."""
        self._owners = np.full(len(incomplete), -1)
        """The plain term of each numeric input."""
        self._owners[self._sources] = self._plain
        for k, term in others.items():
            widths[k] = term.width
            for part in term.parts:
                key = self._key(part)
                if key and key not in self._flags and (len(key) > 1 or self._owners[key] < 0):
                    names = [name for name in part.inputs if places[name] in key]
                    self._flags[key] = k, widths[k], names[0] if len(key) == 1 else part.name
                    widths[k] += 1
        self.starts: Indices = np.concatenate(([0], widths.cumsum()))
        """The first column of each term, and then the number of columns."""
        self.width = int(self.starts[-1])
        plain = self.starts[self._plain]
        further = np.array([self.starts[k] + at for k, at, _ in self._flags.values()], np.int64)
        self._indicators = np.concatenate((plain[self._marked] + 1, further))
        self._places = np.concatenate((plain, self._indicators))
        self.n_entries = len(self._places) + sum(term.n_entries for term in others.values())
        """How many columns a row fills."""

    def _key(self, part: Term) -> tuple[int, ...]:
        """Its numeric inputs that had missing values in training."""
        columns = map(
            self._input_places.__getitem__, part.inputs if isinstance(part, Curve) else ()
        )
        return tuple(sorted(j for j in columns if self._incomplete[j]))

    def _columns(self, k: int) -> slice:
        return slice(self.starts[k], self.starts[k] + self.others[k].width)

    def names(self, term_names: Sequence[str]) -> list[str]:
        names = np.repeat(np.array(term_names, dtype=object), np.diff(self.starts))
        for k, term in self.others.items():
            names[self._columns(k)] = term.column_names
        for k, at, name in self._flags.values():
            names[self.starts[k] + at] = name
        names[self._indicators] += "[missing]"
        return names.tolist()

    def _indicator(self, key: tuple[int, ...]) -> int:
        k, at, _ = self._flags.get(key) or (self._owners[key], 1, "")
        return int(self.starts[k] + at)

    @lazy
    def filled(self) -> tuple[IndexMatrix, Vector]:
        """`Structure.missing`, and the value that each of those columns is filled with."""
        columns = [self.starts[self._plain[self._marked]]]
        indicators = [columns[0] + 1]
        fills = [np.empty(0) if self._fills is None else self._fills[self._marked]]
        for k, term in self.others.items():
            if isinstance(term, Curve) and term.fill is not None and (key := self._key(term)):
                columns.append(self.starts[k] + np.arange(term.width))
                indicators.append(np.full(term.width, self._indicator(key)))
                fills.append(term.fill)
        pairs = np.column_stack((np.concatenate(columns), np.concatenate(indicators)))
        order = pairs[:, 0].argsort()
        return pairs[order], np.concatenate(fills)[order]

    def structure(self) -> Structure:
        factors, references, dummies = [], [], [self._indicators]
        for k, term in self.others.items():
            parts = [part for part in term.parts if isinstance(part, Factor)]
            columns = self.starts[k] + np.arange(term.width)
            if len(parts) < len(term.parts):
                continue
            if isinstance(term, Product) and term.omitted is not None:
                dummies.append(columns)
                continue
            factors.append(columns)
            levels = [part.reference for part in parts if part.reference is not None]
            if len(levels) == len(parts):
                references.append(columns.reshape([part.width for part in parts])[tuple(levels)])
        return Structure(
            terms=np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts)),
            factors=tuple(factors),
            missing=self.filled[0],
            references=np.array(references, dtype=np.int64),
            indicators=np.sort(self._indicators),
            dummies=np.sort(np.concatenate(dummies)),
            interactions=tuple(self._interactions()),
        )

    def _interactions(self) -> Iterator[tuple[Indices, IndexMatrix]]:
        mains = {term.input: k for k, term in self.others.items() if isinstance(term, Factor)}
        for k, term in self.others.items():
            if isinstance(term, Product):
                columns = np.full([part.width for part in term.parts], -1)
                columns[tuple(term.picks)] = np.r_[self._columns(k)]
                for axis, part in enumerate(term.parts):
                    if isinstance(part, Factor) and part.input in mains:
                        crossed = np.moveaxis(columns, axis, -1).reshape(-1, part.width)
                        yield np.r_[self._columns(mains[part.input])], crossed

    def _plain_columns(self, rows: Rows) -> NDArray[Any]:
        """Those of `_places`: the plain terms, and then all indicators."""
        numbers = rows.numbers
        if not np.array_equal(self._sources, np.arange(numbers.shape[1])):
            numbers = numbers[:, self._sources]
        if self._fills is None:
            return numbers
        missing = np.isnan(numbers)
        further = [np.isnan(rows.numbers[:, key]).any(axis=1)[:, None] for key in self._flags]
        return np.hstack(
            (np.where(missing, self._fills, numbers), missing[:, self._marked], *further)
        )

    def dense(self, rows: Rows) -> NDArray[np.float64]:
        require_memory(len(rows) * self.width, f"{len(rows):,} rows of {self.width:,} columns")
        X = np.zeros((len(rows), self.width))
        X[:, self._places] = self._plain_columns(rows)
        for k, term in self.others.items():
            term.write(rows, X[:, self._columns(k)])
        return X

    def sparse(self, rows: Rows) -> Any:
        require_memory(4 * len(rows) * self.n_entries, f"{len(rows):,} rows of the model's columns")
        blocks = [self._plain_columns(rows), *(t.transform(rows) for t in self.others.values())]
        places = np.r_[self._places, *map(self._columns, self.others)]
        return join_columns(blocks, places)

    def combine(self, rows: Rows, coef: NDArray[Any]) -> NDArray[Any]:
        """X @ coef, a term at a time."""
        total = self._plain_columns(rows) @ coef[self._places]
        for k, term in self.others.items():
            total += term.combine(rows, coef[self._columns(k)])
        return total
