"""The pieces of files as blocks of typed rows."""

import functools
import threading
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from shrinkpath.io.codes import Extents
from shrinkpath.io.columnar import ColumnarFiles
from shrinkpath.io.interpret import BadColumns, Findings, Selection
from shrinkpath.io.pieces import (
    CannotStream,
    TextFiles,
    TextPiece,
    require_same_columns,
)
from shrinkpath.io.sheet import NoRows, Sheet, note_blank_rows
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
        frame = selection.read_piece(
            replace(sheet, cells=sheet.cells.head(self.length)), Findings()
        )
        return Block(self.start, frame, *selection.arguments)


class FileBlocks(Blocks):
    """Set `selection`, from the names in `head`, before reading any rows."""

    head: Sheet
    selection: Selection
    notes: list[str]
    cell_notes: Sequence[str] = ()

    _checked = False
    """Whether all rows have been searched for codes."""

    def frames(self) -> Iterator[tuple[Sheet, pl.DataFrame]]:
        """The cells of each piece, and its selected columns with their types."""
        extents = Extents()
        for sheet, frame in self._frames():
            if not self._checked:
                extents = extents.merged(self.selection.extents(frame))
            yield sheet, frame
        self._refuse_codes(extents)

    def _refuse_codes(self, extents: Extents) -> None:
        if faults := extents.faults(self.selection.na_values):
            raise BadColumns.of(faults)
        self._checked = True

    @abstractmethod
    def _frames(self) -> Iterator[tuple[Sheet, pl.DataFrame]]: ...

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
        if not self._checked:
            extents = self.selection.extents
            self._refuse_codes(tasks.reduce(lambda block: extents(block.X), Extents.merged))
        return tasks


class _ColumnarBlocks(FileBlocks):
    def __init__(self, files: ColumnarFiles) -> None:
        if not files.n_rows:
            raise NoRows
        self.files, self.head, self.notes = files, files.head, []

    def _frames(self) -> Iterator[tuple[Sheet, pl.DataFrame]]:
        with stage("Reading", self.files.n_rows) as advance:
            for sheet in self.files.sheets():
                yield sheet, self.selection.read_piece(sheet, Findings())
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
        self._one_pass = threading.Lock()  # each pass finds the spans and the notes anew
        for path in files.paths:
            for _, self.head in files.pieces(path):
                return
        raise NoRows

    def reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        while True:
            with self._one_pass, suppress(_FoundText):
                return super().reduce(function, combine)

    def _frames(self) -> Iterator[tuple[Sheet, pl.DataFrame]]:
        self.spans, self.notes = [], []
        findings = Findings()
        with stage("Reading", self.files.size) as advance:
            for path in self.files.paths:
                for sheet, frame in self._frames_of(path, findings):
                    yield sheet, frame
                    advance(self.spans[-1].piece.size)
        self.cell_notes = findings.notes()

    def _frames_of(self, path: Path, findings: Findings) -> Iterator[tuple[Sheet, pl.DataFrame]]:
        earlier, notes = Earlier(), []
        for piece, sheet in one_ahead(self.files.pieces(path)):
            self._require_header(piece, sheet)
            blank = note_blank_rows(sheet, piece.layout.first_row, earlier.n_rows)
            origin = [(path, sheet.cells.height)] if self.files.paths[1:] else []
            sheet = replace(sheet, notes=sheet.notes + blank, files=origin)
            if piece.ends_file:
                sheet = without_totals(sheet, earlier)
            start = self.spans[-1].start + self.spans[-1].length if self.spans else 0
            self.spans.append(_Span(start, sheet.cells.height, piece))
            frame, notes = self._typed(sheet, findings), sheet.notes
            earlier.add(sheet.cells, frame)
            yield sheet, frame
        self.notes += [note for note in notes if note not in self.notes]

    def _require_header(self, piece: TextPiece, sheet: Sheet) -> None:
        if sheet.cells.width == 1:
            raise CannotStream(
                f"{piece.path} has one column, so a blank row may be a missing value."
            )
        try:
            require_same_columns(sheet, self.head)
        except ValueError as error:
            raise CannotStream(f"{piece.path}, from row {piece.first_row}: {error}") from None

    def _typed(self, sheet: Sheet, findings: Findings) -> pl.DataFrame:
        selection = self.selection
        try:
            frame = selection.read_piece(sheet, findings)
        except BadColumns as error:
            raise CannotStream(str(error)) from error
        text = {name for name, dtype in frame.schema.items() if dtype == pl.String}
        if not text <= selection.verbatim:
            self.selection = replace(selection, verbatim=selection.verbatim | text)
            raise _FoundText
        for subject, ways in findings.styles.items():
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
