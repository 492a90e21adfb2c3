"""Runs composer and the servers that it talks to. Every server is on the loopback interface."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.parse
import urllib.request
from collections.abc import Callable
from pathlib import Path
from unittest import mock

COMPOSER = Path(__file__).resolve().parents[2] / "build/release/bin/composer"
PROGRAMS = Path(sys.executable).parent
LOSS = "loss/train/total"
SENTENCES = (Path(__file__).parent / "sentences.txt").read_text(encoding="utf-8").splitlines()
# The user's own servers, credentials and overrides stay out of the tests.
ENVIRONMENT = {
    "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
# What it takes to reach the hub from here. The models are public, so no token is among these.
NETWORK = (
    *("HF_ENDPOINT", "HF_HUB_DOWNLOAD_TIMEOUT", "SSL_CERT_FILE", "CURL_CA_BUNDLE"),
    *("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"),
)
RUN = """
run_name: toy
model: {mlp: {hidden_sizes: [16]}}
train_dataset: &data
  synthetic: {total_dataset_size: 64, data_shape: [3, 8, 8], num_classes: 3, data_type: separable}
val_dataset: *data
optimizers: {sgd: {lr: 0.01}}
max_duration: 2ep
train_batch_size: 8
seed: 5
num_threads: 1
"""


def wait_for(get: Callable[[], object], seconds: float = 180) -> object:
    """The first true result of `get`, which may fail to connect until then."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := get():
                return result
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError(f"waited {seconds} s in vain")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as reservation:
        return reservation.getsockname()[1]


def kill(process: subprocess.Popen) -> None:
    """Ends a process that leads its own group, with its children."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Server:
    """A program that listens on a port which stays ours while the program is down."""

    def __init__(self, folder: Path, *command: str | Path) -> None:
        self.folder = folder
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        port = self.reservation.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.command = [*command, "--host", "127.0.0.1", "--port", str(port)]
        self.start()

    def start(self) -> None:
        log = self.folder / "server.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env={**ENVIRONMENT, "HOME": str(self.folder), "TMPDIR": str(self.folder)},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            wait_for(lambda: self.process.poll() is not None or self.fetch("/") is not None)
            if self.process.poll() is not None:
                raise RuntimeError(f"the server did not start:\n{log.read_text()}")
        except BaseException:
            kill(self.process)
            raise

    def close(self) -> None:
        kill(self.process)
        self.reservation.close()

    def fetch(self, path: str, body: object = None, /, **query: str) -> bytes:
        request = urllib.request.Request(
            f"{self.url}{path}?{urllib.parse.urlencode(query)}",
            data=None if body is None else json.dumps(body).encode(),
            headers={"Content-Type": "application/json"},
        )
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(request, timeout=60) as response:
            return response.read()

    def json(self, path: str, body: object = None, /, **query: str) -> dict | list:
        return json.loads(self.fetch(path, body, **query))


class RunTest(unittest.TestCase):
    """Each test has a folder with a small run.yaml, which writes to runs/toy."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.run_folder = self.folder / "runs/toy"
        self.configure("")

    def configure(self, more_yaml: str) -> None:
        (self.folder / "run.yaml").write_text(RUN + more_yaml)

    def allow_hub(self, home: Path) -> None:
        """Lets this test's runs download models, into the cache of `home`."""
        network = {name: os.environ[name] for name in NETWORK if name in os.environ}
        self.enterContext(mock.patch.dict(ENVIRONMENT, network, HOME=str(home)))

    def start(self, *words: str, under: tuple = ()) -> subprocess.Popen:
        with (self.folder / "output").open("w") as output:
            process = subprocess.Popen(
                [*under, COMPOSER, *words],
                cwd=self.folder,
                env=ENVIRONMENT | {"TMPDIR": str(self.folder)},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.addCleanup(kill, process)
        return process

    def output(self) -> str:
        return (self.folder / "output").read_text()

    def composer(self, *words: str) -> None:
        self.assertEqual(self.start(*words).wait(), 0, self.output())

    def train(self, *flags: str) -> None:
        self.composer("train", "-f", "run.yaml", *flags)

    def logged(self, key: str) -> list[tuple[int, float | None]]:
        """The batches and values of `key` in the whole lines of metrics.jsonl."""
        lines = (self.run_folder / "metrics.jsonl").read_text().split("\n")[:-1]
        return [(row["time/batch"], row[key]) for row in map(json.loads, lines) if key in row]
