"""Runs the commands of the README, the tutorial and the guides, and checks the manual's links.

Each page gets an empty folder and a new local cloud with hotdrop installed. Its `sh` blocks run in
order in one shell, after `setup/<page>.sh` if there is one.

- `<!-- exits 3 -->` before a block requires that exit code of the block's last command.
- `<!-- not run: REASON -->` skips a block. Its `hotdrop` commands are still parsed.
- A block that starts with a comment such as `# policy.yaml` is written to that file.
- `make X` only checks that the repository has such a target.
"""

import fcntl
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pages
import programs
import pytest
from package import write_package
from sandbox import BUILD, PROJECT, installed

GUIDES = [
    *("tutorial", "installing", "projects", "watch", "moving", "ci", "production", "rollback"),
    *("apps", "promotion", "operating", "drift", "functions", "source-builds", "providers"),
]
PAGES = [PROJECT / "README.md", *(PROJECT / "docs" / f"{name}.md" for name in GUIDES)]
SETUP = Path(__file__).with_name("setup")
PAGE_SECONDS = 180
#: The argument parser ends each of its errors with this.
USAGE_ERROR = "For more information, try '--help'"
PRELUDE = """
shopt -s inherit_errexit
trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: exit code $? from: $BASH_COMMAND" >&2' ERR
for _file; do source "$_file"; done
"""


class PageError(Exception):
    """A command on a page did not do what the page says."""


def write_wrapper(path: Path, *words: object, ending: str = "") -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@" {ending}\n')
    path.chmod(0o755)


@pytest.fixture(scope="session")
def tools(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with `hotdrop`, its Lambda package, `aws` and `make`, shared by all workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "tools"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            # `install` resolves links before it looks for the package, so this must be a copy.
            shutil.copy(BUILD / "hotdrop", folder)
            write_package(BUILD / "bootstrap", folder / "bootstrap.zip", level=1)
            (folder / "aws").unlink(missing_ok=True)
            (folder / "aws").symlink_to(programs.from_pypi("awscli", "1.46.3") / "aws")
            make = ["env", f"HOME={Path.home()}", shutil.which("make"), "-n", "-C", PROJECT]
            write_wrapper(folder / "make", *make, ending=">/dev/null")
            (folder / "ready").touch()
    return folder


def check_commands_not_run(page: Path, tools: Path) -> None:
    for line, (program, *arguments) in pages.commands_not_run(page.read_text()):
        if program == "make" and "-C" in arguments:
            continue
        # The parser reports a wrong word before it reaches `--help`, which then runs nothing.
        command = [str(tools / program), *arguments, *(["--help"] if program == "hotdrop" else [])]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        if ran.returncode != 0:
            raise PageError(f"{page.name}:{line}: {program} {shlex.join(arguments)}\n{ran.stderr}")


def run_commands(page: Path, tools: Path, cloud: Mapping[str, str], scratch: Path) -> None:
    for name in ("bin", "home", "script", "work"):
        (scratch / name).mkdir()
    write_wrapper(scratch / "bin/aws", tools / "aws", "--endpoint-url", cloud["AWS_ENDPOINT_URL"])
    path = [scratch / "bin", tools, Path(sys.executable).parent, os.environ["PATH"]]
    environment = {name: value for name, value in cloud.items() if name.startswith("AWS_")} | {
        "PATH": os.pathsep.join(map(str, path)),
        "HOME": str(scratch / "home"),
        "LANG": "C.UTF-8",
        "REPO": str(PROJECT),
    }
    script, log = scratch / "script" / page.name, scratch / "output"
    script.write_text(pages.script(page.read_text()))
    files = [*SETUP.glob(f"{page.stem}.sh"), script]
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-Eeuo", "pipefail", "-c", PRELUDE, "bash", *files],
            cwd=scratch / "work",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        problem = "failed" if shell.wait(PAGE_SECONDS) != 0 else None
    except subprocess.TimeoutExpired:
        problem = f"did not finish in {PAGE_SECONDS} s"
    finally:
        # This also ends any command that the page left running in the background.
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
    printed = log.read_text(errors="replace")
    # Bash ignores some failures, such as those before `&&` or in the background.
    if problem is None and USAGE_ERROR in printed:
        problem = "has a malformed command"
    if problem:
        raise PageError(f"{page.name} {problem}:\n{printed}")
    print(printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page: Path, tools: Path, tmp_path: Path) -> None:
    try:
        check_commands_not_run(page, tools)
        with installed(tools / "hotdrop", tools / "bootstrap.zip") as sandbox:
            run_commands(page, tools, sandbox.environment, tmp_path)
    except PageError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.mark.parametrize(
    ("note", "command", "message"),
    [
        ("", "hotdrop status --wrong", r"bad.md:5: exit code 2"),
        ("", "hotdrop status --wrong && true\ntrue", r"malformed(.|\n)*line 3"),
        ("", "make wrong", r"bad.md:5: exit code 2"),
        ("exits 3", "hotdrop plan --wrong", r"bad.md:6: exit code 1"),
        ("exits 3", "true", r"bad.md:6: exit code 1"),
        ("not run: slow", "hotdrop status $T \\\n  --wrong | cat", r"bad.md:5: hotdrop status x"),
        ("not run: slow", 'A="$(hotdrop access a --as wrong)"', r"bad.md:5: hotdrop access"),
        ("not run: slow", "make wrong", r"bad.md:5: make wrong"),
    ],
    ids=range(8),
)
def test_a_mistake_fails(
    note: str, command: str, message: str, tools: Path, tmp_path: Path
) -> None:
    page = tmp_path / "bad.md"
    page.write_text(f"# Title\n<!-- {note} -->\n```sh\nhotdrop --version\n{command}\n```\n")
    no_cloud = {"AWS_ENDPOINT_URL": "http://127.0.0.1:9", "AWS_EC2_METADATA_DISABLED": "true"}
    with pytest.raises(PageError, match=message):
        check_commands_not_run(page, tools)
        run_commands(page, tools, no_cloud, tmp_path)


def test_links_resolve() -> None:
    broken = []
    for page in [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]:
        for line, link in pages.links(page.read_text()):
            path, _, anchor = link.partition("#")
            linked = page.parent / path if path else page
            if not linked.exists() or (anchor and anchor not in pages.anchors(linked.read_text())):
                broken.append(f"{page.relative_to(PROJECT)}:{line}: {link}")
    if broken:
        pytest.fail("\n".join(["These links lead nowhere:", *broken]), pytrace=False)
