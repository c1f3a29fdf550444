"""Runs ResNet-50 on one input tensor in wick and in PyTorch eager, then compares logits and forward times.

Run it with a Python that has torch and transformers, after `./dev test` has built BUILD_DIR. Exits 1 if a logit
differs by 1e-3 or more.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from transformers import ResNetForImageClassification

ROOT = Path(__file__).resolve().parents[2]
TOLERANCE = 1e-3


def run_wick(options: argparse.Namespace) -> Any:
    driver = options.build / "examples/resnet/resnet_driver"
    command = [driver, options.weights, options.image, options.device, str(options.threads), str(options.passes)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def run_pytorch(model: Any, images: Any, passes: int) -> tuple[Any, list[float]]:
    milliseconds = []
    with torch.inference_mode():
        logits = model(images).logits.cpu()
        for _ in range(passes):
            start = time.perf_counter()
            model(images).logits.cpu()
            milliseconds.append(1000 * (time.perf_counter() - start))
    return logits, milliseconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=ROOT / "build/release", metavar="BUILD_DIR")
    parser.add_argument("--image", type=Path, default=ROOT / "examples/resnet/coffee.jpg")
    parser.add_argument("--weights", metavar="FOLDER", help="a local copy of microsoft/resnet-50")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side takes")
    parser.add_argument("--passes", type=int, default=20, help="timed passes in a turn, after one to warm up")
    options = parser.parse_args()
    if not options.weights:
        options.weights = snapshot_download("microsoft/resnet-50", allow_patterns=["*.json", "model.safetensors"])

    torch.set_num_threads(options.threads)
    torch.backends.cudnn.allow_tf32 = False  # wick computes float in float.
    model = ResNetForImageClassification.from_pretrained(options.weights).eval().to(options.device)
    times: dict[str, list[float]] = {"wick": [], "PyTorch eager": []}
    differences = []
    for _ in range(options.rounds):
        report = run_wick(options)
        images = torch.tensor(report["input"]).view(report["shape"]).to(options.device)
        logits, milliseconds = run_pytorch(model, images, options.passes)
        differences.append((logits[0] - torch.tensor(report["logits"])).abs().max().item())
        times["wick"] += report["milliseconds"]
        times["PyTorch eager"] += milliseconds

    print(f"ResNet-50, one image, {options.device}, {options.threads} threads, PyTorch {torch.__version__}")
    medians = {side: statistics.median(samples) for side, samples in times.items()}
    for side, samples in times.items():
        print(f"{side:14} median {medians[side]:7.2f} ms   fastest {min(samples):7.2f} ms")
    print(f"speed-up of the medians: {medians['PyTorch eager'] / medians['wick']:.2f}x")
    print(f"largest logit difference: {max(differences):.1e} (limit {TOLERANCE:.0e})")
    return 0 if all(difference < TOLERANCE for difference in differences) else 1


if __name__ == "__main__":
    sys.exit(main())
