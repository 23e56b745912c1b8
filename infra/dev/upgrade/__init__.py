"""The parts of `make check-upgrade`."""
