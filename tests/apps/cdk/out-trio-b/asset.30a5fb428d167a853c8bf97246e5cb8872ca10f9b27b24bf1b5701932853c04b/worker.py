"""Answers with its build label."""

BUILD = "b"


def handle(_event: object, _context: object) -> dict[str, str]:
    return {"build": BUILD}
