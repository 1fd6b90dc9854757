"""The pieces of files as blocks of typed rows."""

import functools
from abc import abstractmethod
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from shrinkpath.encoding.messages import RowError
from shrinkpath.io.columnar import ColumnarFiles
from shrinkpath.io.files import note_layout
from shrinkpath.io.interpret import Selection, Styles
from shrinkpath.io.pieces import (
    CannotStream,
    TextFiles,
    TextPiece,
    require_same_columns,
)
from shrinkpath.io.sheet import NoRows, Sheet
from shrinkpath.io.totals import Earlier, without_totals
from shrinkpath.runtime.progress import stage
from shrinkpath.runtime.threads import one_ahead
from shrinkpath.streaming.blocks import Block, Blocks

Result = TypeVar("Result")


class _Span(NamedTuple):
    """Where a piece's rows stand among all the rows."""

    start: int
    length: int
    piece: Any
    """A `TextPiece` or a `ColumnarPiece`."""

    def load(self, selection: Selection) -> Block:
        sheet = self.piece.read()
        frame, _ = selection.apply(replace(sheet, cells=sheet.cells.head(self.length)))
        return Block(self.start, frame, *selection.arguments)


class FileBlocks(Blocks):
    """Set `selection`, from the names in `head`, before reading any rows."""

    head: Sheet
    selection: Selection
    notes: list[str]

    @abstractmethod
    def frames(self) -> Iterator[tuple[Sheet, pl.DataFrame]]:
        """The cells of each piece, and its selected columns with their types."""

    @abstractmethod
    def place(self, position: int) -> str:
        """How a message refers to the row at this position."""

    @abstractmethod
    def _spans(self) -> list[_Span]: ...

    def reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        def results() -> Iterator[Result]:
            start = 0
            for _, frame in self.frames():
                yield Block(start, frame, *self.selection.arguments).apply(function)
                start += frame.height

        return functools.reduce(combine, results())

    def on_cluster(self) -> Blocks:
        """The same blocks, each read from the files by a Dask worker."""
        from shrinkpath.streaming.cluster import Tasks

        spans = self._spans()
        tasks = Tasks.of([functools.partial(span.load, self.selection) for span in spans])
        tasks.merges_spellings = self.merges_spellings
        return tasks


class _ColumnarBlocks(FileBlocks):
    def __init__(self, files: ColumnarFiles) -> None:
        if not files.n_rows:
            raise NoRows
        self.files, self.head, self.notes = files, files.head, []

    def frames(self) -> Iterator[tuple[Sheet, pl.DataFrame]]:
        with stage("Reading", self.files.n_rows) as advance:
            for sheet in self.files.sheets():
                yield sheet, self.selection.apply(sheet)[0]
                advance(sheet.cells.height)

    def place(self, position: int) -> str:
        return f"row {position + 1}"

    def _spans(self) -> list[_Span]:
        return [_Span(piece.start, piece.length, piece) for piece in self.files.pieces()]


class _FoundText(Exception):
    """A column turned out to hold text, so the pieces before have to be read again."""


class _TextBlocks(FileBlocks):
    """Each piece is typed by the rules for a whole file, and all pieces have to agree."""

    merges_spellings = True

    def __init__(self, files: TextFiles) -> None:
        self.files, self.notes = files, []
        self.spans: list[_Span] = []
        for path in files.paths:
            for _, self.head, _ in files.pieces(path):
                return
        raise NoRows

    def reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        while True:
            with suppress(_FoundText):
                return super().reduce(function, combine)

    def frames(self) -> Iterator[tuple[Sheet, pl.DataFrame]]:
        self.spans, self.notes = [], []
        styles: Styles = defaultdict(set)
        with stage("Reading", self.files.size) as advance:
            for path in self.files.paths:
                for sheet, frame in self._frames_of(path, styles):
                    yield sheet, frame
                    advance(self.spans[-1].piece.size)

    def _frames_of(self, path: Path, styles: Styles) -> Iterator[tuple[Sheet, pl.DataFrame]]:
        earlier, notes = Earlier(), []
        for piece, sheet, is_last in one_ahead(self.files.pieces(path)):
            self._require_header(piece, sheet)
            first_row = piece.layout.first_row
            n_blank = sheet.row_numbers[-1] + 1 - first_row - earlier.n_rows - sheet.cells.height
            sheet = replace(sheet, notes=sheet.notes + note_layout(first_row, n_blank))
            if is_last:
                sheet = without_totals(sheet, earlier)
            start = self.spans[-1].start + self.spans[-1].length if self.spans else 0
            self.spans.append(_Span(start, sheet.cells.height, piece))
            frame, notes = self._typed(sheet, styles), sheet.notes
            earlier.add(sheet.cells, frame)
            yield sheet, frame
        self.notes += [note for note in notes if note not in self.notes]

    def _require_header(self, piece: TextPiece, sheet: Sheet) -> None:
        if sheet.cells.width == 1:
            raise CannotStream(f"{piece.path} has one column, so a blank row may be a gap.")
        try:
            require_same_columns(sheet, self.head)
        except ValueError as error:
            raise CannotStream(f"{piece.path}, from row {piece.first_row}: {error}") from None

    def _typed(self, sheet: Sheet, styles: Styles) -> pl.DataFrame:
        selection = self.selection
        try:
            frame, _ = selection.apply(sheet, styles)
        except RowError as error:
            raise CannotStream(error.at(self.place(self.spans[-1].start + error.row))) from error
        text = {name for name, dtype in frame.schema.items() if dtype == pl.String}
        if not text <= selection.verbatim:
            self.selection = replace(selection, verbatim=selection.verbatim | text)
            raise _FoundText
        for subject, ways in styles.items():
            if len(ways) > 1:
                raise CannotStream(
                    f"{subject} has both {' and '.join(sorted(ways))} by "
                    f"{self.place(self.spans[-1].start + frame.height - 1)}."
                )
        return frame

    def place(self, position: int) -> str:
        start, _, piece = self.spans[bisect_right(self.spans, position, key=lambda s: s.start) - 1]
        row = f"row {piece.read().row_numbers[position - start]}"
        return f"{row} of {piece.path}" if len(self.files.paths) > 1 else row

    def _spans(self) -> list[_Span]:
        """Only reading a text file from the top shows where its rows are."""
        self.reduce(lambda block: None, lambda first, second: None)
        return self.spans


def as_blocks(files: TextFiles | ColumnarFiles) -> FileBlocks:
    return _TextBlocks(files) if isinstance(files, TextFiles) else _ColumnarBlocks(files)
