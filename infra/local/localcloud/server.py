"""The emulator's process: MiniStack, patched, on the socket that the launcher hands over."""

import asyncio
import gc
import os
import resource
import shutil
import signal
import sys
import threading
from contextlib import suppress

from hypercorn.asyncio import serve
from hypercorn.config import Config

from localcloud import activity, bus, control, faults, gateway, mends, pace, sandboxes


def _end_with_launcher(folder: str) -> None:
    """A launcher that is killed cannot clean up, but its end of our stdin closes."""
    while os.read(0, 4096):
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def main(descriptor: str, mode: str, version_rule: str, first_pace: str) -> None:
    # Functions inherit what is left of the environment.
    del os.environ["PYTHONPATH"]
    folder = os.environ.pop("LOCALCLOUD_FOLDER")
    threading.Thread(target=_end_with_launcher, args=(folder,), daemon=True).start()
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    pace.switch({"pace": first_pace})
    sandboxes.install()
    activity.install()
    bus.install()
    if mode == "mended":
        mends.install(version_rule)
    else:
        faults.RULES.unavailable = faults.NEED_MENDS
        pace.is_fixed = True
        control.has_mends = False
    gateway.install()
    # A full collection holds up every call for a tenth of a second, which AWS does not do.
    gc.freeze()
    gc.set_threshold(10_000, 10, 100)

    config = Config()
    config.bind = [f"fd://{descriptor}"]
    config.backlog = 1024
    config.loglevel = "ERROR"
    # Closing an idle connection races with a client that reuses it.
    config.keep_alive_timeout = 3600
    config.keep_alive_max_requests = sys.maxsize
    asyncio.run(serve(control.app, config))


if __name__ == "__main__":
    main(*sys.argv[1:])
