"""`make cloud`: a local cloud with hotdrop installed, which runs until Ctrl-C or SIGTERM."""

import shlex
import signal
import sys
from contextlib import suppress

from package import write_package
from sandbox import BUILD, PROJECT, Sandbox, installed

SCRIPT = PROJECT / "target" / "cloud.env"


def bootstrap_cdk(sandbox: Sandbox) -> None:
    """Makes those parts of `cdk bootstrap` that hotdrop uses."""
    sandbox.client("s3").create_bucket(Bucket="cdk-hnb659fds-assets-000000000000-us-east-1")
    version = "/cdk-bootstrap/hnb659fds/version"
    sandbox.client("ssm").put_parameter(Name=version, Value="32", Type="String")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    print("Starting the local cloud, and installing hotdrop in it ...", flush=True)
    # `hotdrop install` looks for its package beside the command.
    package = BUILD / "bootstrap.zip"
    write_package(BUILD / "bootstrap", package, level=1)
    with suppress(KeyboardInterrupt), installed(package=package) as sandbox:
        bootstrap_cdk(sandbox)
        own = {name: value for name, value in sandbox.environment.items() if name[:4] == "AWS_"}
        lines = [
            # Any of these could lead a command to a real account, or to no deployer.
            "unset AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN HOTDROP_NAME",
            *(f"export {name}={shlex.quote(value)}" for name, value in own.items()),
            f'export PATH={shlex.quote(str(BUILD))}:"$PATH"',
        ]
        SCRIPT.write_text("".join(f"{line}\n" for line in lines))
        print(f"\nPaste these lines into another terminal, or run `source {SCRIPT}` there:\n")
        print(SCRIPT.read_text())
        print(
            "Your functions run as processes on this machine. Ctrl-C deletes the cloud.", flush=True
        )
        # The file stays behind, so that a terminal which reads it later reaches no real account.
        signal.pause()


if __name__ == "__main__":
    main()
