import json
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from support import Cloud, answering, eventually, launch, refused, zipped

import localcloud

pytestmark = pytest.mark.usefixtures("shared_cloud")

REPORTS_ITSELF = """
import os
def handler(event, context):
    print("hello")
    return {"pid": os.getpid(), "env": dict(os.environ)}
"""


def is_running(pid: int) -> bool:
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


@pytest.mark.parametrize("how", ["stdin", "SIGTERM", "SIGINT", "SIGKILL"])
def test_stopping_leaves_no_process_and_no_file(how: str) -> None:
    with launch("--exit-with-stdin") as launcher:
        assert launcher.stdin and launcher.stdout
        cloud = Cloud(json.loads(launcher.stdout.readline())["endpoint"])
        function = cloud.invoke(cloud.new_function(zipped("index.py", REPORTS_ITSELF)))
        assert "PRIVATE" not in function["env"]
        if how == "stdin":
            launcher.stdin.close()
        else:
            launcher.send_signal(getattr(signal, how))
        assert launcher.wait(10) == (-signal.SIGKILL if how == "SIGKILL" else 0)
        assert launcher.stdout.read() == b""
    eventually(lambda: not is_running(function["pid"]))
    assert not Path(function["env"]["HOME"]).parent.exists()


def test_a_port_in_use_is_an_error() -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        launcher = launch("--port", str(taken.getsockname()[1]))
        assert launcher.communicate(timeout=20)[0] == b""
        assert launcher.returncode == 1


def test_stock_mends_nothing_but_is_still_observed() -> None:
    with localcloud.running(stock=True, auth=False) as running:
        cloud = Cloud(running.endpoint)
        name = cloud.new_function(zipped("index.py", REPORTS_ITSELF))
        cloud.invoke(name)
        assert eventually(lambda: cloud.logs(name)) == ["hello"]
        for _ in range(2):
            cloud.functions.update_function_code(FunctionName=name, ZipFile=answering("b"))
        assert [call["status"] for call in cloud.calls(name)[-2:]] == [200, 200]
        cloud.local("POST", "faults", {"effect": {"kind": "fail_update"}}, status=400)
        cloud.fault({"kind": "error", "code": "SlowDown"}, service="s3")
        with refused("SlowDown"):
            cloud.upload(b"")
