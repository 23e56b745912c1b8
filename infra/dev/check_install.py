"""`make check-install`: both ways to get hotdrop lead to a deployment, outside the checkout."""

import argparse
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import localcloud
from archive import TEXTS, archive_name
from cargo_cache import CACHE, wrapper_for
from glibc import LAMBDA_GLIBC, needed_glibc
from sandbox import PROJECT, Sandbox, environment_for, expect

DIST = PROJECT / "target" / "dist"
TEMPLATE = (PROJECT / "infra" / "examples" / "hello" / "template.yaml").read_text()


def run(*command: str | Path, folder: Path, variables: dict[str, str] | None = None) -> None:
    print("  $", *command, flush=True)
    ran = subprocess.run(command, cwd=folder, env=os.environ | (variables or {}), check=False)
    if ran.returncode != 0:
        raise SystemExit(f"{command[0]} failed")


def check_glibc(label: str, package: zipfile.ZipFile) -> None:
    needed = needed_glibc(package.read("bootstrap"))
    version, limit = (".".join(map(str, parts)) or "none" for parts in (needed, LAMBDA_GLIBC))
    if needed > LAMBDA_GLIBC:
        raise SystemExit(f"{label} needs glibc {version}, and provided.al2023 has {limit}")
    print(f"  {label} needs glibc {version}; provided.al2023 has {limit}", flush=True)


def check_every_archive() -> None:
    """Those for other machines cannot be run here."""
    for path in sorted(DIST.glob(f"{archive_name('*')}.tar.gz")):
        with tarfile.open(path) as archive:
            members = {Path(member.name).name: member for member in archive}
            expect(path.name, sorted(members), sorted(["hotdrop", "bootstrap.zip", *TEXTS]))
            package = archive.extractfile(members["bootstrap.zip"])
            assert package is not None
            check_glibc("its package", zipfile.ZipFile(package))


def install_and_deploy(command: Path, folder: Path) -> None:
    with localcloud.running() as cloud:
        sandbox = Sandbox(environment_for(cloud), command, {}, folder)
        expect("installed as", sandbox.hotdrop("install")["name"], "hotdrop")
        for greeting, route in (("hello", "change_set"), ("hello again", "hotswap")):
            template = TEMPLATE.replace('"hello"', json.dumps(greeting))
            # An alias moves only to a Version with a new logical id.
            template = template.replace("GreeterVersion", f"Version{len(greeting)}")
            (folder / "template.yaml").write_text(template)
            pushed = sandbox.hotdrop("push", "template.yaml", "--target", "hello")
            expect("route", pushed["route"], route)
            alias = sandbox.hotdrop("outputs", "hello")["outputs"]["Greeter"]
            answer = json.load(sandbox.client("lambda").invoke(FunctionName=alias)["Payload"])
            expect("answer", answer, {"greeting": greeting})
        expect("healthy", sandbox.hotdrop("doctor")["healthy"], True)


def from_archive(platform: str, folder: Path) -> None:
    name = archive_name(platform)
    run("tar", "-xzf", DIST / f"{name}.tar.gz", folder=folder)
    install_and_deploy(folder / name / "hotdrop", folder)


def from_git(folder: Path, *, quick: bool) -> None:
    """The steps of docs/installing.md, on the commit that is checked out."""
    url, clone, command = PROJECT.as_uri(), folder / "clone", folder / "bin" / "hotdrop"
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=PROJECT, text=True).strip()
    variables = {
        "CARGO_TARGET_DIR": str(CACHE),
        "RUSTC_WORKSPACE_WRAPPER": str(wrapper_for(commit)),
        "PATH": f"{command.parent}{os.pathsep}{os.environ['PATH']}",
    }
    source = ("--locked", "--git", url, "--rev", commit, "--root", str(folder))
    profile = ["--debug", "--features", "share-build"] if quick else []
    run("cargo", "install", *source, *profile, "hotdrop", folder=folder, variables=variables)

    alone = subprocess.run([command, "install"], capture_output=True, text=True, check=False)
    expect("with no package, the hint names the way", "make install-package" in alone.stderr, True)

    run("git", "clone", "--quiet", "--no-checkout", url, clone, folder=folder)
    run("git", "checkout", "--quiet", "--detach", commit, folder=clone)
    # The clone borrows the checkout's tools and compiled dependencies.
    tools = PROJECT / ".tools" / "venv"
    options = [f"VENV={tools}", f"--old-file={tools}/installed"]
    options.append(f"LAMBDA_CACHE={PROJECT / 'target' / 'package'}")
    if quick:
        (clone / "target" / "dist").mkdir(parents=True)
        shutil.copy(DIST / "bootstrap.zip", clone / "target" / "dist")
        options.append("--old-file=package")
    run("make", "install-package", *options, folder=clone, variables=variables)
    shutil.rmtree(clone)
    check_glibc("the package", zipfile.ZipFile(command.with_name("bootstrap.zip")))
    install_and_deploy(command, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", help="this machine's, as in the archive's name")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="install a debug command, and give the clone the package of `make dist`",
    )
    options = parser.parse_args()
    print("The archives", flush=True)
    check_every_archive()
    with tempfile.TemporaryDirectory() as folder:
        print("From the archive", flush=True)
        from_archive(options.platform, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        print("By cargo install", flush=True)
        from_git(Path(folder), quick=options.quick)
    print("Passed.")


if __name__ == "__main__":
    main()
