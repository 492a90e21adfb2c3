"""Turns the rounds' samples into ratios and a table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import median
from typing import Any

from peers.contenders import Sample

# A ratio is taken against the fastest peer of a group.
GROUPS = {
    "stock": (
        *("composer", "lightning", "bare", "bare_eval"),
        *("dataloader", "pillow", "torchvision_v2", "ddp", "transformers"),
    ),
    "composer": ("composer", "composer_saving"),
    "tuned": ("tuned", "compiled", "tuned_eval", "compiled_eval", "ddp_tuned"),
    "floor": ("floor",),
}


def summarise(samples: Mapping[str, Sequence[Sample]]) -> dict[str, Any]:
    """Ratios pair the samples of one round, since the machine's speed drifts between rounds."""
    ms = {name: median(sample.ms for sample in rounds) for name, rounds in samples.items()}
    against = {}
    for group, members in GROUPS.items():
        if measured := [name for name in members if name in samples]:
            peer = min(measured, key=ms.__getitem__)
            pairs = zip(samples[peer], samples["ours"], strict=True)
            ratios = [theirs.ms / ours.ms for theirs, ours in pairs]
            against[group] = {
                "peer": peer,
                "median": median(ratios),
                "min": min(ratios),
                "max": max(ratios),
            }
    peaks = {
        name: max((sample.peak_rss_mb for sample in rounds if sample.peak_rss_mb), default=None)
        for name, rounds in samples.items()
    }
    raw = {name: [asdict(sample) for sample in rounds] for name, rounds in samples.items()}
    return {"median_ms": ms, "speed_against": against, "peak_rss_mb": peaks, "rounds": raw}


def markdown(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def ratio_of_rounds(theirs: Sequence[float], ours: Sequence[float]) -> str:
    """The median and the range of their time over ours."""
    ratios = [one / other for one, other in zip(theirs, ours, strict=True)]
    return f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def _ratio(ratio: Mapping[str, Any] | None, group: str) -> str:
    if ratio is None:
        return ""
    text = "{median:.2f}x ({min:.2f}-{max:.2f})".format_map(ratio)
    return text if ratio["peer"] == group else f"{text} {ratio['peer']}"


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def tables(summaries: Mapping[str, Mapping[str, Any]]) -> str:
    ratios = [["Our speed: median (range)", *(f"against {group}" for group in GROUPS)]]
    for workload, summary in summaries.items():
        ratios.append([workload, *(_ratio(summary["speed_against"].get(g), g) for g in GROUPS)])
    parts = [markdown(ratios)]
    names = list(dict.fromkeys(name for s in summaries.values() for name in s["median_ms"]))
    for title, key in (("Median milliseconds", "median_ms"), ("Peak memory, MB", "peak_rss_mb")):
        rows = [[w, *(_number(s[key].get(name)) for name in names)] for w, s in summaries.items()]
        parts.append(markdown([[title, *names], *rows]))
    return "\n\n".join(parts)
