"""The `wick` command, as a shell would use it."""

import json
import locale
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import wick

COMMAND = Path(wick.__file__).parent / "bin" / "wick"


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 3)

    def forward(self, x, shift, scale):
        y = (self.linear(x) + shift).relu() * scale
        return {"y": y, "best": y.argmax(1)}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    model, sample = Model(), (torch.randn(2, 4), torch.randn(3), 2)
    path = tmp_path_factory.mktemp("model") / "my modèl.pt2"
    shapes = ({0: torch.export.Dim("batch")}, None, None)
    torch.export.save(torch.export.export(model, sample, dynamic_shapes=shapes), path)
    return model, sample, path


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments, status=0):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    assert status == 0 or not done.stdout
    return done


def test_inspect_lists_tensors_and_escapes_their_names():
    torch.save({"net": {"w\x1b[2J\né": torch.ones(2, 3)}, "epoch": 7, "losses": [0.5, 0.25]}, "a.ckpt")
    text = command("inspect", "a.ckpt").stdout
    assert "pt, 1 tensor, 6 elements, 24 B" in text
    assert r"net.w\x1b[2J\x0aé  float32  [2, 3]  24 B" in text
    report = json.loads(command("inspect", "a.ckpt", "--json").stdout)
    assert report["tensors"] == [{"name": "net.w\x1b[2J\né", "dtype": "float32", "shape": [2, 3], "bytes": 24}]
    assert report["values"] == {"epoch": 7, "losses": [0.5, 0.25]}


def test_convert_casts_floats_and_keeps_the_rest():
    weight = torch.tensor([[0.1, 1e6], [3.0, 4.0]])
    torch.save({"net": {"w": weight, "tied": weight.t(), "ids": torch.arange(3)}, "epoch": 7}, "a.pt")
    assert "1 value became infinite" in command("convert", "a.pt", "half.pt", "--dtype", "float16").stderr
    half = torch.load("half.pt")
    assert half["epoch"] == 7 and half["net"]["ids"].dtype == torch.int64
    assert torch.equal(half["net"]["tied"], weight.t().half())
    assert half["net"]["tied"].data_ptr() == half["net"]["w"].data_ptr()

    assert "epoch" in command("convert", "a.pt", "a.index.json", "--max-shard-size", "32").stderr
    command("convert", "a.index.json", "a.npz")
    command("convert", "a.npz", "a.safetensors")
    command("convert", "a.safetensors", "a.safetensors", "--dtype", "bf16")
    assert torch.equal(safetensors.torch.load_file("a.safetensors")["net.tied"], weight.t().bfloat16())


def test_failures_go_to_stderr_with_a_status(exported):
    torch.save(torch.tensor([77.0]), "good.pt")
    Path("bad.pt").write_bytes(Path("good.pt").read_bytes().replace(b"\x9aB", b"\x9aC"))
    for arguments, status, cause in [
        (["inspect", "absent.pt"], 1, "absent.pt: No such file"),
        (["inspect", "bad.pt"], 1, "wrong checksum"),
        (["convert", "bad.pt", "out.npy"], 1, "wrong checksum"),
        (["convert", "good.pt", "out.safetensor"], 1, "must end in"),
        (["convert", "good.pt", "out.pt", "--dtype", "int3"], 2, "expected float16"),
        (["run", "good.pt"], 1, "good.pt"),
        (["run", exported[2], "good.pt"], 1, "'shift' is missing; the model takes (x: Float["),
        (["run", exported[2], "good.pt", "good.pt"], 1, "'x' must be Float["),
        (["run", exported[2], "z=good.pt"], 1, "no input 'z'"),
        (["bench", exported[2], "--threads", "0"], 2, "--threads"),
        (["frobnicate"], 2, "frobnicate"),
        ([], 2, "convert"),
    ]:
        assert cause in command(*arguments, status=status).stderr
    assert not list(Path().glob("out*"))


def test_run_takes_inputs_by_order_or_name(exported):
    model, sample, path = exported
    command("run", path, "-o", "sample.pt")
    torch.testing.assert_close(torch.load("sample.pt"), model(*sample))
    assert "best: int64[2]" in command("run", path).stdout

    x, shift = torch.randn(5, 4), torch.randn(3)
    np.save("x.npy", x.numpy())
    torch.save(shift, "shift.pt")
    np.savez("both.npz", shift=shift.numpy(), x=x.numpy())
    for inputs in (["x.npy", "shift.pt"], ["x.npy", "shift.pt", "2"], ["shift=shift.pt", "x.npy"], ["both.npz"]):
        command("run", path, *inputs, "--output", "out.safetensors", "--threads", "1")
        torch.testing.assert_close(safetensors.torch.load_file("out.safetensors"), model(x, shift, 2))
    command("run", path, "both.npz", "--dtype", "float64", "--no-optimize", "-o", "out.npz")
    assert np.load("out.npz")["y"].dtype == np.float64


def test_inspect_and_convert_a_model(exported):
    model, _, path = exported
    report = json.loads(command("inspect", path, "--json").stdout)
    assert [(each["name"], each.get("shape")) for each in report["inputs"]] == [
        ("x", [-1, 4]),
        ("shift", [3]),
        ("scale", None),
    ]
    assert any("linear" in op["name"] and op["count"] == 1 and op["supported"] for op in report["ops"])
    assert report["signature"] in command("inspect", path, "--steps").stdout
    command("convert", path, "weights.pt")
    torch.testing.assert_close(torch.load("weights.pt"), dict(model.state_dict()))


def test_bench_reports_and_traces(exported):
    assert "median" in command("bench", exported[2], "--seconds", "0").stdout
    report = json.loads(command("bench", exported[2], "--seconds", "0", "--json", "--trace", "trace.json").stdout)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert report["peak_bytes"] > report["weight_bytes"] == 60
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert len(events) == sum(op["count"] for op in report["ops"]) > 0


def test_python_starts_the_command():
    done = subprocess.run([sys.executable, "-m", "wick", "--version"], capture_output=True, text=True, check=True)
    assert done.stdout == f"wick {wick.__version__}\n"


def test_a_locale_with_decimal_commas_changes_nothing(tmp_path, monkeypatch):
    class Stretch(torch.nn.Module):
        def forward(self, x):
            return torch.nn.functional.interpolate(x, scale_factor=1.5) * 1234.5

    shapes = ({2: torch.export.Dim.DYNAMIC},)
    torch.export.save(torch.export.export(Stretch(), (torch.randn(1, 1, 1200),), dynamic_shapes=shapes), "a.pt2")
    x = torch.randn(1, 1, 2000)

    def results():
        program = wick.export.load("a.pt2")
        y = program(wick.from_dlpack(x))
        assert torch.equal(torch.from_dlpack(y), Stretch()(x))
        with pytest.raises(RuntimeError) as refusal:
            y.view(7000)
        texts = [command("run", "a.pt2").stdout, command("inspect", "a.pt2", "--steps", "--json").stdout]
        return [*texts, repr(y), repr(program), str(refusal.value)]

    usual = results()
    sources = Path(__file__).parents[1] / "support/locale"
    subprocess.run(
        ["localedef", "-c", "-f", "./charmap", "-i", "./commas", tmp_path / "commas"], cwd=sources, check=False
    )
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    monkeypatch.setenv("LC_ALL", "commas")
    locale.setlocale(locale.LC_NUMERIC, "")
    try:
        assert locale.str(0.5) == "0,5"
        assert results() == usual
    finally:
        locale.setlocale(locale.LC_NUMERIC, "C")


def test_no_name_in_a_model_reaches_the_terminal_raw(exported):
    def renamed(name):
        with zipfile.ZipFile(exported[2]) as old, zipfile.ZipFile("named.pt2", "w") as new:
            for entry in old.namelist():
                data = old.read(entry)
                new.writestr(entry, data.replace(name, name[:-1] + rb'\u001b[2J"') if ".json" in entry else data)
        return "named.pt2"

    for name in (b'shift"', b'linear.weight"', b'relu.default"', b'as_tensor"', b'"weight"'):
        texts = []
        for arguments in (["inspect", "--steps"], ["inspect", "--json"], ["run"], ["convert", "out.npz"]):
            done = subprocess.run(
                [COMMAND, arguments[0], renamed(name), *arguments[1:]], capture_output=True, check=False
            )
            texts.append((done.stdout + done.stderr).decode())
        try:
            texts.append(repr(wick.export.load("named.pt2")))
        except RuntimeError as error:
            texts.append(str(error))
        assert "\x1b" not in "".join(texts), name
        assert "1b[2J" in "".join(texts), name
