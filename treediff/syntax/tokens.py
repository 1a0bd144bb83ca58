"""The tokens of program text, and errors that point at one."""

import re
from collections import deque

from treediff.errors import ProgramError

MAX_CHARACTERS = 1_000_000
_CONTEXT = 40  # characters shown on each side of an error


class TokenStream:
    """Parentheses and words, with lookahead. The end of the text is the token ""."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ProgramError(
                f"the program is longer than the limit of {MAX_CHARACTERS:,} characters"
            )
        self.text = text
        self._matches = re.finditer(r"[()]|[^\s()\ufeff]+", text)
        self._lookahead: deque[re.Match[str] | None] = deque()
        self.token, self.offset = "", 0  # of the token that was read last

    def peek_token(self, distance: int = 0) -> str:
        """Return the token after the next `distance` unread ones."""
        while len(self._lookahead) <= distance:
            self._lookahead.append(next(self._matches, None))
        match = self._lookahead[distance]
        return match[0] if match else ""

    def read_token(self) -> str:
        match = self._lookahead.popleft() if self._lookahead else next(self._matches, None)
        self.token = match[0] if match else ""
        self.offset = match.start() if match else len(self.text.rstrip())
        return self.token

    def expect_token(self, token: str) -> None:
        if self.read_token() != token:
            raise self.create_error(f"'{token}'" if token else "the end of the program")

    def create_error(self, expected: str) -> ProgramError:
        """An error with a caret under the token that was read last."""
        line_start = self.text.rfind("\n", 0, self.offset) + 1
        line, column = self.text.count("\n", 0, line_start) + 1, self.offset - line_start + 1
        excerpt_start = max(line_start, self.offset - _CONTEXT)
        excerpt = self.text[excerpt_start : self.offset + _CONTEXT].split("\n")[0]
        excerpt = "".join(char if char.isprintable() else " " for char in excerpt)
        found = repr(self.token[:_CONTEXT]) if self.token else "the end of the text"
        return ProgramError(
            f"line {line}, column {column}: expected {expected}, found {found}\n"
            f"  {excerpt}\n  {' ' * (self.offset - excerpt_start)}^"
        )
