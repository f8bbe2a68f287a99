"""Text with a list on each line. It is read whole."""

import csv
import io
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hyperbench.errors import HyperbenchError
from hyperbench.tables.cells import tidy_lists, unbracketed
from hyperbench.tables.dialect import COMMENT, SEPARATORS
from hyperbench_builders.readers.containers import not_utf8

_BETWEEN = ",;|\t \"'[](){}"
_TO_SPACES = np.frombuffer(bytes.maketrans(_BETWEEN.encode(), b" " * len(_BETWEEN)), np.uint8)
_GAP = r"""[,;|\s"'\[\](){}]"""


@dataclass(frozen=True)
class Lines:
    origin: str
    text: pa.Array
    """Trimmed."""
    places: np.ndarray
    """Each one's number in the file, from 1."""

    @classmethod
    def of(cls, data: bytes, origin: str) -> "Lines":
        try:
            text = io.TextIOWrapper(io.BytesIO(data), "utf-8").read().rstrip()
        except UnicodeDecodeError:
            raise not_utf8(origin) from None
        lines = pc.split_pattern(pa.array([text], pa.string()), "\n").flatten()
        return cls(origin, pc.utf8_trim_whitespace(lines), np.arange(1, len(lines) + 1))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, which: slice | np.ndarray) -> "Lines":
        rows = np.arange(len(self))[which]
        return Lines(self.origin, self.text.take(rows), self.places[rows])

    def match(self, pattern: str) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(self.text, pattern))

    def refusal(self, row: int, cause: str) -> HyperbenchError:
        return HyperbenchError(f"{self.origin}, line {self.places[row]}: {cause}")

    def filled(self) -> "Lines":
        """Without comments, and lines of nothing but separators. In a file of numbers, 7.0 becomes 7."""
        lines = self[~self.match(f"^{_GAP}*$|{COMMENT}")]
        plain = lines
        if pc.match_substring(lines.text, ".0").true_count:
            plain = replace(lines, text=pc.replace_substring_regex(lines.text, r"(\d)\.0+\b", r"\1"))
        numeric = plain.are_numbers()
        if numeric.all() or numeric.mean() < 0.5:
            return plain if numeric.all() else lines
        # Among numbers, a comment needs no space. A spreadsheet's #N/A in the first cell is no comment.
        return plain[~plain.match("^[#%]") | plain.match(r"^\S*[,;|\s]\d")]

    def are_numbers(self) -> np.ndarray:
        """For each line, whether it lists whole numbers and nothing else."""
        return self.match(rf"^{_GAP}*(?:\d{{1,18}}{_GAP}+)*\d{{1,18}}{_GAP}*$")

    def numbers(self) -> pa.ListArray:
        """As text, from lines that `are_numbers`. Any separator goes."""
        _, offsets, data = self.text.buffers()
        spaced = pa.py_buffer(_TO_SPACES.take(np.frombuffer(data or b"", np.uint8)))
        text = pa.StringArray.from_buffers(len(self), offsets, spaced, offset=self.text.offset)
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text))

    def cells(self) -> tuple[pa.ListArray, np.ndarray]:
        """Split at the separator that most lines have, and each line's width with its empty cells."""
        shares = {mark: pc.match_substring(self.text, mark).true_count for mark in SEPARATORS.strip(" ")}
        separator = max(shares, key=shares.__getitem__)
        if 10 * shares[separator] < len(self):
            separator = " "
        text, bracketed = unbracketed(self.text)
        if not bracketed and pc.match_substring(text, '"').true_count:
            cells = self._quoted(separator)
            if separator != " " and len(cells.flatten()) == len(cells):  # A table of one column.
                cells = pc.split_pattern(cells.flatten(), separator)
        else:
            cells = pc.utf8_split_whitespace(text) if separator == " " else pc.split_pattern(text, separator)
        return tidy_lists(cells, bracketed), np.diff(cells.offsets)

    def _quoted(self, separator: str) -> pa.ListArray:
        reader = csv.reader(self.text.to_pylist(), delimiter=separator, skipinitialspace=True)
        try:
            rows = list(reader)
        except csv.Error:
            rows = []
        if len(rows) != len(self) or self.text[-1].as_py().count('"') % 2:
            odd = np.asarray(pc.count_substring(self.text, '"')) % 2
            raise self.refusal(int(odd.argmax()), "a quote is not closed. Close or remove it.")
        return pa.array(rows, pa.list_(pa.string()))
