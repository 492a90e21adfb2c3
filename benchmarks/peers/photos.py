"""Makes a folder of JPEGs like ImageNet's, and the file of a run that only loads them."""

import io
import os
from pathlib import Path

import numpy as np
import yaml
from PIL import Image, ImageDraw

DISTINCT = 64
BATCH_SIZE = 64
FILE_BYTES = 110_000


def _photo(height: int, width: int, seed: int) -> Image.Image:
    """Shapes with hard edges, under a texture whose spectrum falls off as in photographs."""
    random = np.random.default_rng(seed)
    shapes = Image.new("RGB", (width, height), "grey")
    draw = ImageDraw.Draw(shapes)
    for radius in np.sort(4 + random.exponential(25, 60))[::-1]:
        colour = random.integers(60, 196) + random.integers(-30, 31, 3)
        draw.circle(random.uniform(0, (width, height)).tolist(), radius, tuple(colour.tolist()))
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)) + 0.005
    spectrum = np.fft.rfft2(random.normal(size=(4, height, width))) / frequency
    fields = np.fft.irfft2(spectrum, (height, width))
    fields /= fields.std()
    # Brightness varies far more than colour.
    texture = 28 * fields[0] + 6 * fields[1:]
    pixels = np.asarray(shapes) + texture.transpose(1, 2, 0)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _jpeg(image: Image.Image, subsampling: str) -> bytes:
    """At the quality that comes nearest to the size of ImageNet's mean file."""
    files = []
    for quality in range(88, 99):
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=quality, subsampling=subsampling)
        files.append(buffer.getvalue())
    return min(files, key=lambda file: abs(len(file) - FILE_BYTES))


def write_run(folder: Path, batches: int) -> Path:
    """A quarter of the images are upright, and half have their colour at full resolution."""
    images = folder / "images/photo"
    images.mkdir(parents=True)
    for i in range(DISTINCT):
        size = (500, 375) if i % 8 < 2 else (375, 500)
        (images / f"{i}.JPEG").write_bytes(_jpeg(_photo(*size, i), "4:4:4" if i % 2 else "4:2:0"))
    for i in range(DISTINCT, batches * BATCH_SIZE):
        os.link(images / f"{i % DISTINCT}.JPEG", images / f"{i}.JPEG")
    run = {
        "model": {"mlp": {"hidden_sizes": []}},
        "algorithms": [{"no_op_model": {}}],
        "train_dataset": {"image_folder": {"datadir": str(images.parent), "crop_size": 224}},
        "dataloader": {"num_workers": 0},
        "train_batch_size": BATCH_SIZE,
        "max_duration": "1ep",
        "device": "cpu",
        "seed": 17,
    }
    file = folder / "jpeg.yaml"
    file.write_text(yaml.safe_dump(run))
    return file
