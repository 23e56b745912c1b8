"""Answers with its own build label, or with the layer's if asked for that."""

BUILD = "a"


def handle(event: dict[str, object], _context: object) -> dict[str, str]:
    if event.get("layer"):
        import shared_label

        return {"build": shared_label.BUILD}
    return {"build": BUILD}
