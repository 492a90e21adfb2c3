"""timm's published ResNets load by name from the real Hugging Face hub, and give PyTorch's logits.

Unlike the other tests, this one needs the network.
"""

import torch
from safetensors.torch import load_file, save_file
from support import RunTest
from torchvision.models import get_model
from torchvision.transforms.functional import normalize, to_pil_image

RUN = """
model: {resnet: {num_classes: 1000}}
val_dataset: {image_folder: {datadir: images, is_train: false, resize_size: 224}}
eval_batch_size: 2
"""


class HubTest(RunTest):
    def save_images(self) -> torch.Tensor:
        """Writes two classes of one image each, and returns them as a model is given them."""
        generator = torch.Generator().manual_seed(0)
        pixels = torch.randint(256, (2, 3, 224, 224), dtype=torch.uint8, generator=generator)
        for label, image in enumerate(pixels):
            folder = self.folder / "images" / str(label)
            folder.mkdir(parents=True)
            to_pil_image(image).save(folder / "image.png")
        return normalize(pixels / 255, mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225])

    def test_logits_are_pytorchs(self) -> None:
        self.allow_hub(home=self.folder)
        images = self.save_images()
        # A load_path may hold a part of a pretrained model. This one changes no logit.
        save_file({"bn1.num_batches_tracked": torch.tensor(0)}, self.folder / "counter.safetensors")
        (self.folder / "run.yaml").write_text(RUN)

        for architecture in ("resnet18", "resnet50"):
            name = f"timm/{architecture}.a1_in1k"
            with self.subTest(name):
                self.composer(
                    *("predict", "-f", "run.yaml", "--model.resnet.weights", name),
                    *("--load_path", "counter.safetensors", "--output", "out.safetensors"),
                )
                download = self.folder / ".cache/composer/hub" / name / "model.safetensors"
                twin = get_model(architecture).eval()
                twin.load_state_dict(load_file(download))
                logits = load_file(self.folder / "out.safetensors")["logits"]
                torch.testing.assert_close(logits, twin(images).detach(), rtol=0, atol=1e-4)
