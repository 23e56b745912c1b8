"""The two builds that the check upgrades between."""

import base64
import hashlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cargo_cache import CACHE, wrapper_for
from package import write_package
from sandbox import PROJECT

RELEASED_COMMIT = "85bc159fd42acae3cc67c36e4b1e716311f3e958"
PROGRAMS = ("hotdrop", "bootstrap")


@dataclass(frozen=True)
class Build:
    command: Path
    package: Path
    #: Of the package, as Lambda shows it.
    sha256: str


def packaged(programs: Path, package: Path) -> Build:
    for name in PROGRAMS:
        if not (programs / name).is_file():
            raise SystemExit(f"{programs} has no `{name}`")
    write_package(programs / "bootstrap", package, level=1)
    digest = hashlib.sha256(package.read_bytes()).digest()
    return Build(programs.resolve() / "hotdrop", package, base64.b64encode(digest).decode())


def released_programs() -> Path:
    """Answers a folder with debug builds of the released commit, which are made only once."""
    folder = CACHE / "check-upgrade" / RELEASED_COMMIT
    if all((folder / name).is_file() for name in PROGRAMS):
        return folder
    print(f"Building {RELEASED_COMMIT:.7}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as source:
        _extract(RELEASED_COMMIT, Path(source))
        built = _build(RELEASED_COMMIT, Path(source))
        for name in PROGRAMS:
            # An interrupted copy must not be taken for the program at the next run.
            shutil.copy(built / name, folder / "partial")
            (folder / "partial").replace(folder / name)
    return folder


def _extract(commit: str, folder: Path) -> None:
    archive = subprocess.run(
        ["git", "archive", commit], cwd=PROJECT, stdout=subprocess.PIPE, check=False
    )
    if archive.returncode != 0:
        raise SystemExit(f"this clone lacks {commit:.7}; run `git fetch --unshallow`")
    subprocess.run(["tar", "-xf", "-"], input=archive.stdout, cwd=folder, check=True)


def _build(commit: str, source: Path) -> Path:
    variables = {
        # Cargo compiles in the build folder, and puts only finished programs in the target folder.
        # So the dependencies are the checkout's, and the checkout's own programs stay as they are.
        "CARGO_BUILD_BUILD_DIR": os.environ.get("CARGO_BUILD_BUILD_DIR", str(CACHE)),
        "CARGO_TARGET_DIR": str(source / "target"),
        "RUSTC_WORKSPACE_WRAPPER": str(wrapper_for(commit)),
    }
    # There are no examples, but asking for them switches on the features of the dev-dependencies.
    # The SDK then has the features that `make build` gives it, and no test is compiled.
    command = ["cargo", "build", "--locked", "--workspace", "--bins", "--examples"]
    if subprocess.run(command, cwd=source, env=os.environ | variables, check=False).returncode:
        raise SystemExit(f"the build of {commit:.7} failed")
    return source / "target" / "debug"
