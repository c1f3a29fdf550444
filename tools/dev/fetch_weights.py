"""Prints the folder that holds microsoft/resnet-50, after downloading what the Hugging Face cache lacks."""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

MODEL = "microsoft/resnet-50"
# With a commit rather than a branch, a cached file is found without asking the network.
REVISION = "34c2154c194f829b11125337b98c8f5f9965ff19"
FILES = ("config.json", "preprocessor_config.json", "model.safetensors")


def main() -> None:
    try:
        paths = [hf_hub_download(MODEL, name, revision=REVISION) for name in FILES]
    except Exception as error:  # The hub passes on its HTTP client's errors, which share no narrower base with its own.
        sys.exit(f"could not download {MODEL}: {error}\n--weights FOLDER uses a local copy of {', '.join(FILES)}")
    print(Path(paths[0]).parent)


if __name__ == "__main__":
    main()
