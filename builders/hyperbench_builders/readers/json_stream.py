"""Walking one JSON object whose arrays may be larger than memory. The `json` module does the parsing."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

CHUNK = 1 << 20
MAX_VALUE = 1 << 26
"""Characters in one array item, or in any other value."""
_SPACE = re.compile(r"[ \t\r\n]*")
_LAST_GAP = re.compile(r".*\}(?=\s*,\s*\{)", re.DOTALL)
_decode = json.JSONDecoder().raw_decode


class JsonStream:
    """Its faults are `ValueError`s that give the position."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._text, self._at, self._before = file, "", 0, 0

    def keys(self) -> Iterator[str]:
        """The object's keys. After each, take its `value` or its `items`."""
        self._expect("{")
        more = self.peek() != "}" or not self._expect("}")
        while more:
            if self.peek() != '"':
                raise self._fault("expected a key", self._at)
            key = self.value()
            self._expect(":")
            yield key
            more = self._expect(",}") == ","
        if self.peek():
            raise self._fault("more text follows the object", self._at)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                place = error.pos - self._at
                if len(self._text) - self._at > MAX_VALUE:
                    raise self._fault(
                        f"a value is damaged or over {MAX_VALUE:,} characters", self._at
                    ) from None
                if not self._read():
                    raise self._fault(error.msg, self._at + place) from None
            else:
                if end < len(self._text) or not self._read():  # A number may go on in the next chunk.
                    self._at = end
                    return value

    def items(self) -> Iterator[list[Any]]:
        """An array's items, a chunk's worth at a time."""
        self._expect("[")
        more = self.peek() != "]" or not self._expect("]")
        while more:
            if len(self._text) - self._at < CHUNK:
                self._read()
            yield self._objects() or self._one_by_one()
            more = self._expect(",]") == ","

    def peek(self) -> str:
        """The next character that is not space; none at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read():
                return self._text[self._at : self._at + 1]

    def _objects(self) -> list[Any]:
        """In one call, up to the last gap between objects. If that gap is inside an item, nothing parses."""
        gap = _LAST_GAP.match(self._text, self._at)
        try:
            items, end = _decode(f"[{gap[0] if gap else ''}]")
        except json.JSONDecodeError:
            return []
        self._at += end - 2
        return items

    def _one_by_one(self) -> list[Any]:
        stop, items = self._before + len(self._text), [self.value()]
        while self._before + self._at < stop and self.peek() == ",":
            self._at += 1
            items.append(self.value())
        return items

    def _expect(self, choices: str) -> str:
        found = self.peek()
        if not found or found not in choices:
            raise self._fault(f"expected {' or '.join(choices)}" if found else "it ends early", self._at)
        self._at += 1
        return found

    def _read(self) -> bool:
        """Drop what is used up, and at least double the rest."""
        more = self._file.read(max(CHUNK, len(self._text) - self._at))
        if more:
            self._text, self._at, self._before = self._text[self._at :] + more, 0, self._before + self._at
        return bool(more)

    def _fault(self, cause: str, at: int) -> ValueError:
        return ValueError(f"{cause} at character {self._before + at + 1:,}")
