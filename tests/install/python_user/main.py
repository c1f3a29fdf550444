"""main.py MODEL RESULTS: uses wick with no other package, and checks the results that `wick run` saved."""

import importlib.util
import pickle
import sys
from pathlib import Path

import wick

assert importlib.util.find_spec("numpy") is None

x = wick.tensor([1.0, 2.0, 3.0], requires_grad=True)
(x * x).sum().backward()
assert x.grad.tolist() == [2, 4, 6]
assert str(x.grad) == "tensor([2., 4., 6.])"
assert wick.equal(pickle.loads(pickle.dumps(x.grad)), x.grad)

expected = wick.load(f"{sys.argv[1]}.expected.pt")
assert wick.allclose(wick.export.load(sys.argv[1])(expected["image"]), expected["result"], atol=1e-5)
assert wick.allclose(wick.load(sys.argv[2]), expected["result"], atol=1e-5)

# oneDNN and LAPACK are opened on first use, and must be the package's own.
sums = wick.conv2d(wick.ones(1, 16, 8, 8).to_mkldnn(), wick.ones(16, 16, 3, 3)).to_dense()
assert wick.equal(sums, wick.full((1, 16, 6, 6), 144.0))
assert wick.allclose(wick.linalg.eigvals(2 * wick.eye(40)).real, wick.full((40,), 2.0))
mapped = Path("/proc/self/maps").read_text()
for library in ("libdnnl", "libopenblas", "libhwy"):
    assert str(Path(wick.__file__).resolve().parent / "lib/wick" / library) in mapped, library
