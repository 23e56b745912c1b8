"""One build's process: runs a script in a private folder until it ends or stdin closes.

It stands outside the emulator's process group, so that it can clean up after an emulator that was
killed, and so that one build can be stopped alone. It imports nothing of this package.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path


def _end(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _end_with_stdin(group: int) -> None:
    while os.read(0, 4096):
        pass
    _end(group)


def main(script: str) -> int:
    with tempfile.TemporaryDirectory(prefix="localcloud-build-") as root:
        folders = {
            name: Path(root, name.lower()) for name in ("HOME", "TMPDIR", "CODEBUILD_SRC_DIR")
        }
        for folder in folders.values():
            folder.mkdir()
        build = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folders["CODEBUILD_SRC_DIR"],
            env=os.environ | {name: str(folder) for name, folder in folders.items()},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        threading.Thread(target=_end_with_stdin, args=(build.pid,), daemon=True).start()
        status = build.wait()
        _end(build.pid)
    return 0 if status == 0 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
