"""Zips a `bootstrap` as a Lambda package: `package.py BINARY ZIP`."""

import sys
import zipfile
from pathlib import Path


def write_package(binary: Path, package: Path, level: int = 9) -> None:
    """Equal binaries give equal packages, so the entry has no time of its own."""
    entry = zipfile.ZipInfo("bootstrap")
    entry.external_attr = 0o100755 << 16
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr(entry, binary.read_bytes(), zipfile.ZIP_DEFLATED, level)


if __name__ == "__main__":
    write_package(Path(sys.argv[1]), Path(sys.argv[2]))
