import io

from PIL import Image
from support import LOSS, PROGRAMS, RunTest, Server, kill, wait_for
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

RUN = "toy/tensorboard"


class TensorBoardTest(RunTest):
    def setUp(self) -> None:
        super().setUp()
        self.configure(
            "loggers: [tensorboard]\n"
            "callbacks: {image_visualizer: {interval: 4ba}}\n"
            "save_folder: checkpoints\n"
            "save_interval: 1ep\n"
        )

    def loaded(self, tag: str) -> list[tuple[int, float]]:
        events = EventAccumulator(str(self.folder / "runs" / RUN), {"tensors": 0})
        events.Reload()
        return [(e.step, make_ndarray(e.tensor_proto).item()) for e in events.Tensors(tag)]

    def test_its_loader_reads_each_batch_once_after_a_kill(self) -> None:
        flags = ("--autoresume", "true", "--save_interval", "100ba", "--eval_interval", "1000ep")
        process = self.start("train", "-f", "run.yaml", *flags, "--max_duration", "100000ep")
        wait_for(lambda: len(self.logged(LOSS)) > 250)
        kill(process)
        # A kill can also come in the middle of a write.
        (events,) = (self.folder / "runs" / RUN).iterdir()
        events.write_bytes(events.read_bytes()[:-5])
        end = len(self.logged(LOSS)) + 300
        self.train(*flags, "--max_duration", f"{end}ba")

        loaded = self.loaded(LOSS)
        self.assertEqual([step for step, _ in loaded], sorted({step for step, _ in loaded}))
        # The torn record may be that of the checkpoint's own batch.
        self.assertLessEqual(len(set(self.logged(LOSS)) ^ set(loaded)), 1)
        self.assertEqual(loaded[-1][0], end)

    def test_its_server_shows_a_run_that_went_back_to_a_checkpoint(self) -> None:
        self.train("--max_duration", "3ep")
        self.train("--load_path", "checkpoints/ep1-ba8", "--save_overwrite", "true")
        self.assertEqual([batch for batch, _ in self.logged(LOSS)], list(range(1, 17)))
        # It has a reader in Python, and one in Rust.
        for load_fast in ("false", "true"):
            with self.subTest(load_fast=load_fast):
                command = (PROGRAMS / "tensorboard", "--logdir", "runs", "--load_fast", load_fast)
                server = Server(self.folder, *command)
                self.addCleanup(server.close)
                self.check_scalars(server)
                self.check_images(server)
                self.check_hparams(server)

    def check_scalars(self, server: Server) -> None:
        def shown(tag: str) -> list[tuple[int, float]]:
            points = server.json("/data/plugin/scalars/scalars", run=RUN, tag=tag)
            return [(step, value) for _, step, value in points]

        wait_for(lambda: shown(LOSS) == self.logged(LOSS))
        self.assertEqual(shown("metrics/eval/Accuracy"), self.logged("metrics/eval/Accuracy"))

    def check_images(self, server: Server) -> None:
        tags = server.json("/data/plugin/images/tags")[RUN]
        self.assertTrue(tags)
        for tag in tags:
            images = server.json("/data/plugin/images/images", run=RUN, tag=tag)
            steps = [image["step"] for image in images]
            self.assertEqual(steps, sorted(set(steps)))
            self.assertLessEqual(steps[-1], 16)
            key = images[-1]["query"].removeprefix("blob_key=")
            png = server.fetch("/data/plugin/images/individualImage", blob_key=key)
            picture = Image.open(io.BytesIO(png))
            picture.load()
            self.assertEqual(picture.format, "PNG")

    def check_hparams(self, server: Server) -> None:
        experiment = server.json("/data/plugin/hparams/experiment", {"experimentName": ""})
        types = {info["name"]: info["type"] for info in experiment["hparamInfos"]}
        self.assertEqual(types["optimizers.sgd.lr"], "DATA_TYPE_FLOAT64")
        self.assertEqual(types["fast_paths"], "DATA_TYPE_BOOL")
        request = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
        (group,) = server.json("/data/plugin/hparams/session_groups", request)["sessionGroups"]
        self.assertEqual(group["hparams"]["optimizers.sgd.lr"], 0.01)
        self.assertEqual(group["hparams"]["run_name"], "toy")
        values = {metric["name"]["tag"]: metric["value"] for metric in group["metricValues"]}
        self.assertEqual(values[LOSS], self.logged(LOSS)[-1][1])
