"""Reads a page of the manual: its code blocks, the script that they make, and its links."""

import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

_FENCED = re.compile(
    r"^(?: *<!-- (?P<note>[^\n]*) -->\n+)?"
    r"(?P<indent> *)(?P<fence>```+)(?P<language>\w*)\n(?P<body>.*?)^(?P=indent)(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
_FILE_NAME = re.compile(r"(?:#|//) ([\w./-]*\.\w+)")
_COMMAND = re.compile(
    r"(?:^|[;|&(]|\b(?:if|then|do|until|while) ) *(?:\w+=\S* +)*(?=(?:hotdrop|make) )"
)


@dataclass
class Block:
    #: The line number of the opening fence.
    start: int
    language: str
    #: The text of the HTML comment before the block, such as `exits 3`.
    note: str
    lines: list[str]

    @property
    def is_run(self) -> bool:
        return self.language == "sh" and not self.note.startswith("not run: ")

    def statements(self) -> Iterator[tuple[int, str]]:
        """Yields the index and text of each line, joined with its continuation lines."""
        first = 0
        for index, line in enumerate(self.lines):
            if not line.endswith(("\\", "|", "&&")):
                parts = self.lines[first : index + 1]
                yield first, " ".join(part.removesuffix("\\") for part in parts)
                first = index + 1


def blocks(text: str) -> Iterator[Block]:
    for found in _FENCED.finditer(text):
        start = text.count("\n", 0, found.start("fence")) + 1
        lines = textwrap.dedent(found["body"]).splitlines()
        yield Block(start, found["language"], found["note"] or "", lines)


def script(text: str) -> str:
    """Returns the page as a bash script in which every command keeps its line number."""
    lines: list[str] = []
    for block in blocks(text):
        lines += [""] * (block.start - 1 - len(lines))
        lines += _as_bash(block)
    return "\n".join(lines) + "\n"


def _as_bash(block: Block) -> list[str]:
    """The first and last of the returned lines take the places of the block's fences."""
    lines = list(block.lines)
    if block.is_run:
        ending = ""
        if exits := re.fullmatch(r"exits (\d+)", block.note):
            last, _ = list(block.statements())[-1]
            lines[last] = "_code=0; { " + lines[last]
            ending = f'}} || _code=$?; test "exit $_code" = "exit {exits[1]}"'
        return [f'echo "--- the block at line {block.start}, after $SECONDS s"', *lines, ending]
    named = _FILE_NAME.fullmatch(lines[0]) if lines else None
    if named is None or block.language in ("sh", "text", "console"):
        return []
    write = f"mkdir -p $(dirname {named[1]}); cat > {named[1]} <<'END_OF_BLOCK'"
    # JSON has no comments, so the line that names the file is left out of it.
    opening = ["", write] if block.language == "json" else [write, lines[0]]
    return [*opening, *lines[1:], "END_OF_BLOCK"]


def commands_not_run(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the line number and words of each `hotdrop` or `make` command that is only shown.

    A shell variable's value is unknown, so it becomes `x`.
    """
    for block in blocks(text):
        if block.is_run or block.language not in ("sh", "console"):
            continue
        for index, statement in block.statements():
            if block.language == "console" and not statement.startswith("$ "):
                continue
            line = re.sub(r"\$\w+|\$\{\w+\}", "x", statement.removeprefix("$ "))
            line = re.sub(r"(^| )#.*| \d(?=>)", " ", line)
            for found in _COMMAND.finditer(line):
                lexer = shlex.shlex(line[found.end() :], posix=True, punctuation_chars=True)
                lexer.whitespace_split = True
                words = takewhile(lambda word: not re.fullmatch(r"[();<>|&]+", word), lexer)
                yield block.start + 1 + index, list(words)


def _prose(text: str) -> str:
    return _FENCED.sub(lambda found: "\n" * found[0].count("\n"), text)


def links(text: str) -> Iterator[tuple[int, str]]:
    """Yields the line number and destination of each relative link."""
    for number, line in enumerate(_prose(text).splitlines(), 1):
        for destination in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", line)):
            if not re.match(r"\w+:", destination):
                yield number, destination


def anchors(text: str) -> set[str]:
    """Returns the anchors that GitHub gives the page's headings."""
    titles = re.findall(r"^#+ (.*)", _prose(text), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {*slugs} | {f"{slug}-{n}" for slug, count in slugs.items() for n in range(1, count)}
