import io
import signal
import tempfile
from pathlib import Path

from PIL import Image
from support import LOSS, PROGRAMS, RunTest, Server, kill, wait_for

API = "/api/2.0/mlflow"
ENDLESS = ("--max_duration", "10000000ep", "--eval_interval", "10000000ep")


class MlflowTest(RunTest):
    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        store = f"sqlite:///{folder}/mlflow.db"
        command = (PROGRAMS / "mlflow", "server", "--backend-store-uri", store, "--workers", "1")
        cls.server = Server(folder, *command)
        cls.addClassCleanup(cls.server.close)

    def track(self, more_yaml: str = "") -> None:
        self.experiment = f"{self.id()} & é"
        self.configure(
            f"loggers:\n"
            f"  mlflow:\n"
            f"    tracking_uri: {self.server.url}\n"
            f"    experiment_name: {self.experiment}\n"
            f"    tags: {{team: vision, 'odd/../key?': {'x' * 9000}}}\n"
            f"    flush_interval: 0.2\n"
            f"    close_timeout: 120\n{more_yaml}"
        )

    def runs(self) -> list[dict]:
        found = self.server.json(f"{API}/experiments/get-by-name", experiment_name=self.experiment)
        request = {"experiment_ids": [found["experiment"]["experiment_id"]]}
        return self.server.json(f"{API}/runs/search", request).get("runs", [])

    def only_run(self) -> dict:
        (run,) = self.runs()
        return run

    def pairs(self, kind: str) -> dict[str, str]:
        return {pair["key"]: pair["value"] for pair in self.only_run()["data"][kind]}

    def history(self, key: str) -> list[tuple[int, float | str]]:
        run = self.only_run()["info"]["run_id"]
        path = f"{API}/metrics/get-history"
        found = self.server.json(path, run_id=run, metric_key=key, max_results="25000")
        return sorted((metric["step"], metric["value"]) for metric in found.get("metrics", []))

    def test_it_has_the_whole_run(self) -> None:
        self.track("callbacks: {image_visualizer: {interval: 100ep}}\n")
        self.train("--max_duration", "150ep")
        self.assertNotIn("mlflow:", self.output())
        info = self.only_run()["info"]
        self.assertEqual((info["run_name"], info["status"]), ("toy", "FINISHED"))
        self.assertEqual(self.pairs("params")["optimizers.sgd.lr"], "0.01")
        self.assertEqual(self.pairs("tags")["team"], "vision")
        for key in (LOSS, "metrics/eval/Accuracy"):
            self.assertTrue(self.logged(key), key)
            self.assertEqual(self.history(key), self.logged(key))

        entry = {"path": "images", "is_dir": True}
        while entry["is_dir"]:
            listing = f"{API}/artifacts/list"
            entry = self.server.json(listing, run_id=info["run_id"], path=entry["path"])["files"][0]
        png = self.server.fetch("/get-artifact", run_id=info["run_id"], path=entry["path"])
        picture = Image.open(io.BytesIO(png))
        picture.load()
        self.assertEqual(picture.format, "PNG")

    def test_it_takes_a_loss_that_is_not_finite(self) -> None:
        self.track()
        diverged = self.start("train", "-f", "run.yaml", "--optimizers.sgd.lr", "1e30")
        self.assertEqual(diverged.wait(), 1, self.output())
        self.assertNotIn("mlflow:", self.output())
        self.assertEqual(self.history(LOSS)[-1], (16, "NaN"))

    def test_it_catches_up_after_it_was_killed(self) -> None:
        self.track("log_interval: 500ba\n")
        process = self.start("train", "-f", "run.yaml", *ENDLESS)
        wait_for(lambda: self.runs() and self.history(LOSS))
        kill(self.server.process)
        wait_for(lambda: "cannot log to" in self.output())
        during_outage = len(self.logged(LOSS))
        wait_for(lambda: len(self.logged(LOSS)) > during_outage)
        self.server.start()
        process.send_signal(signal.SIGTERM)

        self.assertEqual(process.wait(timeout=600), 128 + signal.SIGTERM)
        self.assertEqual(self.output().count("mlflow:"), 1, self.output())
        self.assertEqual(self.history(LOSS), self.logged(LOSS))
        self.assertEqual(self.only_run()["info"]["status"], "KILLED")

    def test_a_killed_run_goes_on_in_the_same_run(self) -> None:
        self.track("log_interval: 10ba\nsave_folder: checkpoints\nsave_interval: 3000ba\n")
        flags = ("--autoresume", "true", *ENDLESS)
        process = self.start("train", "-f", "run.yaml", *flags)
        # The server is then ahead of the checkpoint.
        wait_for(lambda: self.runs() and len(self.history(LOSS)) > 310)
        kill(process)
        sent = self.history(LOSS)[-1][0]
        end = self.logged(LOSS)[-1][0] + 3000
        self.train("--autoresume", "true", *ENDLESS[2:], "--max_duration", f"{end}ba")

        self.assertNotIn("mlflow:", self.output())
        history = self.history(LOSS)
        self.assertEqual(history, sorted(set(history) & set(self.logged(LOSS))))
        self.assertEqual((history[0][0], history[-1][0]), (10, end))
        self.assertIn(sent, dict(history))
        self.assertEqual(self.pairs("tags")["resumed_with.max_duration"], f"{end}ba")
        self.assertEqual(self.only_run()["info"]["status"], "FINISHED")
