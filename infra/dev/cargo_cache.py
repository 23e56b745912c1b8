"""Lets a build of another commit reuse the dependencies that the checkout has compiled."""

import os
from pathlib import Path

from sandbox import PROJECT

CACHE = PROJECT / os.environ.get("CARGO_TARGET_DIR", "target")


def wrapper_for(commit: str) -> Path:
    """Keeps this commit's crates apart in a shared target folder, where dependencies are reused.

    Cargo takes two copies of a workspace for one, and would link whichever it built last. It does
    tell builds of a workspace's own crates apart by the path of their wrapper.
    """
    wrapper = CACHE / "wrappers" / commit
    wrapper.parent.mkdir(parents=True, exist_ok=True)
    wrapper.write_text('#!/bin/sh\nexec "$@"\n')
    wrapper.chmod(0o755)
    return wrapper
