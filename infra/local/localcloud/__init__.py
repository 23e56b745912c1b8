"""A local AWS for tests and demos: MiniStack, mended where it differs from AWS."""

from localcloud.launcher import LaunchError, LocalCloud, running

__all__ = ["LaunchError", "LocalCloud", "running"]
