"""Zips and hashes for a build, as not every image has `zip` and `unzip`."""

import hashlib
import os
import shutil
import stat
import sys
import zipfile
from contextlib import suppress


def unpack(archive: str, folder: str) -> None:
    links = []
    with zipfile.ZipFile(archive) as entries:
        for entry in entries.infolist():
            name = entry.filename.replace("\\", "/")
            if not entry.flag_bits & 0x800:
                # Many tools write UTF-8 without saying so.
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            mode = entry.external_attr >> 16
            if name.endswith("/") or stat.S_ISDIR(mode):
                continue
            if name.startswith("/") or ".." in name.split("/"):
                sys.exit(f"{name!r} lies outside the folder.")
            path = os.path.join(folder, name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if stat.S_ISLNK(mode):
                links.append((os.fsdecode(entries.read(entry)), path))
                continue
            with entries.open(entry) as content, open(path, "xb") as file:
                shutil.copyfileobj(content, file)
            os.chmod(path, 0o755 if mode & 0o111 else 0o644)
    # Last, so that nothing is written through one.
    for target, path in links:
        os.symlink(target, path)


def verify(path: str, expected: str) -> None:
    with open(path, "rb") as file:
        found = hashlib.sha256(file.read()).hexdigest()
    if found != expected:
        sys.exit(f"The SHA-256 of {os.path.basename(path)!r} is {found}, not {expected}.")


def pack(folder: str, archive: str) -> None:
    """Equal content gives equal bytes. Links stay links, and the deployer checks them."""
    paths = [
        os.path.join(parent, name)
        for parent, folders, files in os.walk(folder)
        for name in folders + files
    ]
    with zipfile.ZipFile(archive, "w") as entries:
        for path in sorted(paths):
            entry = zipfile.ZipInfo(os.path.relpath(path, folder))
            entry.compress_type = zipfile.ZIP_DEFLATED
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                entry.external_attr = 0o120777 << 16
                entries.writestr(entry, os.readlink(path))
            elif stat.S_ISREG(mode):
                entry.external_attr = (0o100755 if mode & 0o111 else 0o100644) << 16
                with open(path, "rb") as file, entries.open(entry, "w") as content:
                    shutil.copyfileobj(file, content)


{"unpack": unpack, "verify": verify, "pack": pack}[sys.argv[1]](sys.argv[2], sys.argv[3])
