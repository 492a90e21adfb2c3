"""Makes tiny image files and records how torchvision reads them, for tests/datasets.

Usage: scripts/peers scripts/record/images.py
"""

import io
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision.datasets.folder import pil_loader
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import InterpolationMode, RandomResizedCrop
from torchvision.transforms import functional as tf

FOLDER = Path(__file__).resolve().parents[2] / "tests" / "datasets" / "images"
# The first row and column of each pass of an interlaced PNG, and its steps down and across.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7.append((1, 0, 2, 1))
PNG_RGB = 2
EXIF_ORIENTATION = 0x112
# top, left, height, width, and the side of the result.
BOXES = [(0, 0, 75, 101, 13), (9, 35, 41, 50, 16), (40, 70, 7, 9, 18), (33, 17, 27, 20, 15)]


def scene(height: int, width: int) -> Image.Image:
    """Gradients, a disc with a hard edge, and grain."""
    y, x = np.mgrid[:height, :width] / width
    colours = np.stack([x, 0.5 + 0.4 * np.sin(9 * y + 4 * x), 1 - y], axis=-1)
    colours[(x - 0.55) ** 2 + (y - 0.35) ** 2 < 0.04] = (0.9, 0.2, 0.1)
    colours += np.random.default_rng(0).normal(0, 0.03, colours.shape)
    return Image.fromarray((colours.clip(0, 1) * 255).astype(np.uint8))


def encoded(image: Image.Image, kind: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def rgb_png(pixels: Any, interlaced: bool) -> bytes:  # noqa: ANN401 - an array
    """Pillow writes neither interlaced files nor 16 bits of colour."""
    passes = ADAM7 if interlaced else [(0, 0, 1, 1)]
    rows = [row for y, x, down, across in passes for row in pixels[y::down, x::across]]
    height, width, _ = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, PNG_RGB, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + data, b"IEND")
    )


def kinds() -> dict[str, bytes]:
    image = scene(11, 11)
    grey = image.convert("L")
    deep = np.asarray(image).astype(np.uint16) * 256 + 200
    cmyk = encoded(Image.merge("CMYK", (*image.split(), grey.rotate(90))), "JPEG")
    ycck = bytearray(cmyk)
    ycck[cmyk.index(b"Adobe") + 11] = 2  # The colour transform.
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    return {
        "baseline.jpg": encoded(image, "JPEG", optimize=True),
        "full_chroma.jpeg": encoded(image, "JPEG", subsampling="4:4:4", optimize=True),
        "progressive.jpg": encoded(image, "JPEG", progressive=True),
        "restarts.jpg": encoded(image, "JPEG", subsampling="4:2:2", restart_marker_blocks=1),
        "grey.JPG": encoded(grey, "JPEG"),
        "cmyk.jpg": cmyk,
        "ycck.jpg": bytes(ycck),
        "rotated.jpg": encoded(image, "JPEG", exif=exif, optimize=True),
        "trailer.jpg": encoded(image, "JPEG", optimize=True) + b"what a camera appends",
        "png.JPEG": encoded(image, "PNG"),
        "grey.png": encoded(grey, "PNG"),
        "grey_alpha.png": encoded(Image.merge("LA", (grey, grey.rotate(90))), "PNG"),
        "alpha.png": encoded(Image.merge("RGBA", (*image.split(), grey)), "PNG"),
        "one_bit.png": encoded(image.convert("1"), "PNG"),
        "palette.png": encoded(image.quantize(16), "PNG", transparency=3),
        "interlaced.png": rgb_png(np.asarray(image), interlaced=True),
        "deep.png": rgb_png(deep.astype(">u2"), interlaced=False),
        "deep_grey.png": encoded(Image.fromarray(deep[..., 0]), "PNG"),
    }


def record_kinds() -> dict[str, torch.Tensor]:
    (FOLDER / "kinds").mkdir(parents=True, exist_ok=True)
    recorded = {}
    for name, content in kinds().items():
        path = FOLDER / "kinds" / name
        path.write_bytes(content)
        recorded[name] = tf.pil_to_tensor(pil_loader(path))
    # Pillow clips this one to white.
    deep = decode_image(str(FOLDER / "kinds/deep_grey.png"), ImageReadMode.RGB)
    recorded["deep_grey.png"] = (deep.int() // 256).byte()
    return recorded


def record_crops(photo: Image.Image) -> dict[str, torch.Tensor]:
    images = {
        f"box {i}": tf.hflip(tf.resized_crop(photo, *box, [side, side]))
        for i, (*box, side) in enumerate(BOXES)
    }
    images["centre"] = tf.center_crop(tf.resize(photo, 18), 16)
    images["centre unresized"] = tf.center_crop(photo, 16)
    images["centre padded"] = tf.center_crop(tf.resize(photo, 13), 16)
    torch.manual_seed(0)
    draws = [RandomResizedCrop.get_params(photo, [0.08, 1], [3 / 4, 4 / 3]) for _ in range(50_000)]
    boxes = torch.tensor(draws).float()
    strip = RandomResizedCrop.get_params(Image.new("L", (400, 9)), [0.08, 1], [3 / 4, 4 / 3])
    return {name: tf.pil_to_tensor(image) for name, image in images.items()} | {
        "boxes": torch.tensor(BOXES),
        "random box mean": boxes.mean(0),
        "random box deviation": boxes.std(0),
        "box of a strip": torch.tensor(strip),
    }


def record_segmentation(photo: Image.Image) -> dict[str, torch.Tensor]:
    y, x = np.mgrid[: photo.height, : photo.width]
    labels = Image.fromarray(((y // 7 * 15 + x // 5) % 151).astype(np.uint8))
    labels.save(FOLDER / "labels.png")
    recorded = {}
    for side in (9, 20):
        nearest = tf.resize(labels, [side, side], InterpolationMode.NEAREST)
        recorded[f"scene {side}"] = tf.pil_to_tensor(tf.resize(photo, [side, side]))
        recorded[f"labels {side}"] = tf.pil_to_tensor(nearest)[0]
    colours = tf.adjust_contrast(tf.adjust_brightness(recorded["scene 9"] / 255, 1.1), 0.7)
    colours = tf.adjust_hue(tf.adjust_saturation(colours, 1.4), -0.07)
    return recorded | {"jittered": tf.adjust_contrast(colours, 1.3)}


def main() -> None:
    recorded = record_kinds()
    scene(75, 101).save(FOLDER / "photo.jpg", quality=90)
    photo = pil_loader(FOLDER / "photo.jpg")
    recorded |= record_crops(photo) | record_segmentation(photo)
    tensors = {name: tensor.contiguous() for name, tensor in recorded.items()}
    save_file(tensors, FOLDER / "recorded.safetensors")


if __name__ == "__main__":
    main()
