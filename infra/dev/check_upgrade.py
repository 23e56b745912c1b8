"""`make check-upgrade`: work that the released build has begun survives each way to upgrade."""

import argparse
import tempfile
import time
from pathlib import Path

from cargo_cache import CACHE
from sandbox import installed
from upgrade import ways
from upgrade.builds import packaged, released_programs

WAYS = {
    "install": ways.by_install,
    "self": ways.by_self_deployment,
    "taken-back": ways.taken_back,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    programs = "a folder with `hotdrop` and `bootstrap`, in place of"
    parser.add_argument("--old", type=Path, help=f"{programs} a build of the released commit")
    parser.add_argument(
        "--new", type=Path, default=CACHE / "debug", help=f"{programs} the checkout's debug build"
    )
    parser.add_argument("--way", choices=WAYS, help="try only this way")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        new = packaged(options.new, Path(folder) / "new.zip")
        old = packaged(options.old or released_programs(), Path(folder) / "old.zip")
        if old.sha256 == new.sha256:
            raise SystemExit("the old and the new build are the same, so nothing would be upgraded")
        for name in [options.way] if options.way else WAYS:
            print(f"Upgrade: {name}", flush=True)
            begun = time.monotonic()
            with installed(old.command, old.package) as sandbox:
                WAYS[name](sandbox, old, new)
            print(f"  took {time.monotonic() - begun:.0f} s", flush=True)
    print("Passed.")


if __name__ == "__main__":
    main()
