"""Writes the op reference. Names, forms and devices come from the table, and dtypes from calling the built library."""

import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/python"))

import torch
from oracle import flattened, to_wick
from samples import Draw, make_keywords

import wick
from opgen.table import Form, Kind, read_forms

ROOT = Path(__file__).resolve().parents[1]
TABLE = ROOT / "src/ops/table"
GROUPS = {
    "bool": ("bool",),
    "integer": ("uint8", "int8", "int16", "int32", "int64"),
    "16-bit": ("float16", "bfloat16"),
    "float": ("float32", "float64"),
    "complex": ("complex64", "complex128"),
}
DTYPES = [name for names in GROUPS.values() for name in names]
INTRODUCTION = """\
# Op reference

<!-- Written by ./dev docs. -->

Each op has the arguments and the meaning of PyTorch's op of that name, except as [differences.md](differences.md) says.
It is `torch::NAME` in C++ and `wick.ops.aten.NAME` in Python, where `help` shows its schemas. Ops that have no gradient
are listed in [gradients.md](gradients.md#ops-that-have-none).

- **Overloads** are named as in ATen. A dash is the one without a name.
- **Forms** are those besides the function: `x.NAME()`, `NAME_` and `NAME_out`.
- **Dtypes** are those that some overload takes on the CPU for its values, as opposed to indices and masks, or that a
  factory makes. *Integer* is uint8 and int8 to int64, *16-bit* is float16 and bfloat16, *float* is float32 and float64,
  and *complex* is complex64 and complex128.
- **Devices** are where it runs. CUDA takes the same dtypes, but has no integer products. *mkldnn* marks an op with a
  form for that layout; any other converts such a tensor first.
"""


def converted(value: Any, source: torch.dtype, target: torch.dtype) -> Any:
    if isinstance(value, list):
        return [converted(each, source, target) for each in value]
    return value.to(target, copy=True) if isinstance(value, torch.Tensor) and value.dtype == source else value


def dtype_of_values(keywords: dict[str, Any]) -> torch.dtype | None:
    """Where there are floats, the other tensors are indices or masks."""
    dtypes = [each.dtype for value in keywords.values() for each in flattened(value) if isinstance(each, torch.Tensor)]
    return next(iter([each for each in dtypes if each.is_floating_point or each.is_complex] + dtypes), None)


def samples_in(form: Form, dtype: torch.dtype) -> Iterator[dict[str, Any]]:
    """Drawn in that dtype, or else converted to it, since PyTorch cannot make every sample in every dtype."""
    op = getattr(getattr(torch.ops.aten, form.schema.name), form.schema.overload or "default")
    for drawn in dict.fromkeys((dtype, torch.float32)):
        with suppress(RuntimeError, TypeError):
            keywords = make_keywords(op, Draw(64, drawn))
            if form.row.is_factory:
                yield keywords | {"dtype": dtype}
            elif source := dtype_of_values(keywords):
                yield {name: converted(value, source, dtype) for name, value in keywords.items()}


def takes(form: Form, dtype: str) -> bool:
    op = getattr(getattr(wick.ops.aten, form.schema.name), form.schema.overload or "default")
    for keywords in samples_in(form, getattr(torch, dtype)):
        with suppress(RuntimeError, IndexError, TypeError, ValueError):
            op(**to_wick(keywords))
            return True
    return False


def dtypes_of(forms: Sequence[Form]) -> str:
    taken = [dtype for dtype in DTYPES if any(takes(form, dtype) for form in forms)]
    words: list[str] = []
    for group, members in GROUPS.items():
        present = [dtype for dtype in members if dtype in taken]
        words += [group] if len(present) == len(members) else present
    return "all" if taken == DTYPES else ", ".join(words)


def line(name: str, forms: Sequence[Form]) -> str:
    def has(option: str) -> bool:
        return any(option in form.row for form in forms)

    overloads = [form.schema.overload or "-" for form in forms]
    others = {"method": "method", "method_only": "method only", "inplace": "in place", "out": "out"}
    devices = {"CPU": True, "CUDA": not all("cpu_only" in form.row for form in forms), "mkldnn": has("mkldnn")}
    cells = [
        f"`{name}`",
        ", ".join(overloads) if overloads != ["-"] else "",
        ", ".join(word for option, word in others.items() if has(option)),
        dtypes_of(forms),
        ", ".join(device for device, runs in devices.items() if runs),
    ]
    return f"| {' | '.join(cells)} |"


def reference() -> str:
    lines = [INTRODUCTION]
    plain = [form for form in read_forms(TABLE) if form.kind is Kind.PLAIN]
    for section, members in groupby(plain, lambda form: form.row.section):
        summary = re.split(r"(?<=\.)\s", (TABLE / f"{section}.ops").read_text().removeprefix("# "))[0]
        lines += [f"## {section.capitalize()}\n", f"{summary}\n"]
        lines += ["| Op | Overloads | Forms | Dtypes | Devices |", "|---|---|---|---|---|"]
        by_name = groupby(sorted(members, key=lambda form: form.schema.name), lambda form: form.schema.name)
        lines += [*(line(name, list(forms)) for name, forms in by_name), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (ROOT / "docs/ops.md").write_text(reference())
