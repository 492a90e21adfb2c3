"""The real torchrun starts the ranks, and starts them again after one is killed."""

import os
import signal
import subprocess
from pathlib import Path

import torch
from safetensors.torch import load_file
from support import LOSS, PROGRAMS, RunTest, free_port, wait_for

BATCHES = 1500


def children_of(parent: int) -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == parent:
                children.append(int(stat.parent.name))
        except OSError:
            continue
    return sorted(children)


class TorchrunTest(RunTest):
    def torchrun(self, *flags: str) -> subprocess.Popen:
        address = ("--master-addr=127.0.0.1", f"--master-port={free_port()}")
        options = ("--no-python", "--nproc-per-node=2", "--max-restarts=1", *address)
        torchrun = (PROGRAMS / "torchrun", *options)
        return self.start("train", "-f", "run.yaml", *flags, under=torchrun)

    def test_a_restart_resumes_and_ends_as_an_unbroken_run(self) -> None:
        flags = (f"--max_duration={BATCHES}ba", "--save_interval=100ba", "--dist_timeout=60")
        self.train(*flags, "-n", "2", "--run_name=unbroken", "--save_folder=unbroken")

        agent = self.torchrun(*flags, "--save_folder=saved", "--autoresume")
        wait_for(lambda: (self.folder / "saved/latest").exists() or agent.poll() is not None)
        self.assertIsNone(agent.poll(), self.output())
        os.kill(children_of(agent.pid)[-1], signal.SIGKILL)
        self.assertEqual(agent.wait(), 0, self.output())

        self.assertRegex(self.output(), "error: rank [01] has died")
        self.assertIn("resuming from saved/", self.output())
        self.assertEqual([batch for batch, _ in self.logged(LOSS)], list(range(1, BATCHES + 1)))
        resumed, unbroken = (
            load_file(self.folder / name / "latest/model.safetensors")
            for name in ("saved", "unbroken")
        )
        torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
