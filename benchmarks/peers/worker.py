"""Measures one peer: a JSON request a line on standard input, a JSON answer a line on the output.

Imports take seconds, so they happen once. Each request then runs in a fork of its own, which starts
with a clean heap and reports its own peak memory. That leaves out library code that only the
imports touched, which favours the peer. Between requests the worker uses no CPU.
"""

import importlib
import json
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from peers.workload import Workload


def _peak_rss_mb() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _measure(
    run: Callable[[Workload], float | None], kind: type[Workload], request: dict[str, Any]
) -> dict[str, Any]:
    """`run` returns milliseconds if it times something other than whole steps."""
    try:
        torch.set_num_threads(request["threads"])
        workload = kind(Path(request["file"]), request["warmup"], request["steps"])
        if ms := run(workload):
            return {"ms": ms}
        return {"ms": workload.ms_per_step(), "peak_rss_mb": _peak_rss_mb()}
    except Exception:
        return {"error": traceback.format_exc()}


def main(module: str, function: str, workload_class: str) -> None:
    # Whatever a peer prints goes to standard error, away from the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    run = getattr(importlib.import_module(f"peers.{module}"), function)
    kind = pkgutil.resolve_name(workload_class)
    if function != "dataloader":
        # The first optimizer of a process imports this, which each fork would otherwise repeat.
        importlib.import_module("torch._dynamo")
    print(json.dumps({"ready": True}), file=answers)
    for line in sys.stdin:
        if os.fork() == 0:
            print(json.dumps(_measure(run, kind, json.loads(line))), file=answers)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.wait()[1]):
            sys.exit(f"the measurement ended with status {status}")


if __name__ == "__main__":
    main(*sys.argv[1:])
