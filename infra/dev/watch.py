"""`make watch`: the handlers under `cargo lambda watch`, against a local cloud of their own.

One process serves every trigger, and is rebuilt when its source changes. The bucket's notification
is taken off, so that a drop waits for `make invoke EVENT=upload`. It ends on Ctrl-C or SIGTERM.
"""

import os
import signal
import subprocess
import sys

from sandbox import PROJECT, installed

EXAMPLE = PROJECT / "infra" / "examples" / "hello" / "template.yaml"


def main(port: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with installed() as sandbox:
        bucket, s3 = sandbox.outputs["DropBucket"], sandbox.client("s3")
        s3.put_bucket_notification_configuration(Bucket=bucket, NotificationConfiguration={})
        s3.put_object(Bucket=bucket, Key="stacks/hello/template.yaml", Body=EXAMPLE.read_bytes())
        installed_handler = sandbox.client("lambda").get_function(FunctionName="hotdrop-upload")
        variables = installed_handler["Configuration"]["Environment"]["Variables"]
        print(f"The local cloud is at {sandbox.environment['AWS_ENDPOINT_URL']}", flush=True)
        address = ("--invoke-address", "127.0.0.1", "--invoke-port", port)
        watcher = subprocess.Popen(
            ["cargo", "lambda", "watch", *address, *sys.argv[2:]],
            cwd=PROJECT,
            env=sandbox.environment | variables | {"_HANDLER": "any", "AWS_REGION": "us-east-1"},
            start_new_session=True,
        )
        try:
            watcher.wait()
        except KeyboardInterrupt:
            pass
        finally:
            if watcher.poll() is None:
                os.killpg(watcher.pid, signal.SIGINT)
                watcher.wait()


if __name__ == "__main__":
    main(sys.argv[1])
