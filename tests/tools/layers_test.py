"""Each folder of src includes only the layers above it, and vendors' headers stay in their own folders."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BACK_ENDS = {"cpu", "cuda", "onednn", "lapack"}
SHELLS = {"python", "cli"}
KERNELS = [BACK_ENDS - {"lapack"}, {"lapack"}]
LAYERS = [{"base"}, {"pointwise"}, {"core"}, {"iter"}, *KERNELS, {"ops"}, {"autograd", "io"}, {"graph", "nn"}, SHELLS]
VENDORS = {"hwy/": "cpu", "oneapi/": "onednn", "dnnl": "onednn", "cud": "cuda", "cublas": "cuda", "nvrtc": "cuda"}
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}


def includes(folder):
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".h", ".cpp", ".inc", ".cuh"):
            for quote, name in re.findall(r'^#include (["<])([^">]+)', path.read_text(), re.MULTILINE):
                yield path.relative_to(ROOT), quote == '"', name


class Layers(unittest.TestCase):
    def test_every_folder_has_a_layer(self):
        self.assertLessEqual({path.name for path in (ROOT / "src").iterdir()}, RANK.keys())

    def test_includes_point_upwards(self):
        for path, is_own, name in includes(ROOT / "src"):
            folder, used = path.parts[1], name.removeprefix("wick/").split("/")[0]
            if used != folder and used in RANK and (is_own or used not in BACK_ENDS):
                self.assertLess(RANK[used], RANK[folder], f"{path} includes {name}")

    def test_kernels_never_see_a_tensor(self):
        for folder in BACK_ENDS:
            for path, _, name in includes(ROOT / "src" / folder):
                self.assertNotIn(name, ("wick/core/tensor.h", "core/blocks.h", "wick/wick.h"), path)

    def test_vendors_stay_in_their_folders(self):
        for path, is_own, name in [*includes(ROOT / "src"), *includes(ROOT / "include")]:
            for prefix, home in VENDORS.items():
                # LibTorch's own CUDA headers promise the runtime's declarations to users' kernels.
                if not is_own and name.startswith(prefix) and "compat" not in path.parts:
                    self.assertEqual(path.parts[:2], ("src", home), f"{path} includes {name}")


if __name__ == "__main__":
    unittest.main()
