"""Rows of the op table, from their text to the C++ that they become. No schema is parsed anywhere else.

With a folder and libFuzzer's flags it fuzzes, through Atheris. With nothing it runs on a few seeds, as a test.
"""

import contextlib
import sys
from pathlib import Path

from opgen import api, gradients
from opgen.registry import registry
from opgen.schema import TableError, parse_schema
from opgen.table import OPTIONS, forms_of, parse_row

TABLE = Path(__file__).resolve().parents[2] / "src/ops/table"
WORDS = [*sorted(OPTIONS), "Tensor", "Scalar", "Sym", "(a!)", "(a)", "[]", "[2]", "?", ", *, ", " -> ", "()", "=None"]


def seeds():
    lines = [line for path in sorted(TABLE.glob("*.ops")) for line in path.read_text(encoding="utf-8").splitlines()]
    return [line for line in lines if line.strip() and not line.startswith("#")]


def generate(line):
    forms = list(forms_of(parse_row("any", line)))
    for form in forms:
        assert parse_schema(str(form.schema)) == form.schema, f"{form.schema} does not read back"
    for write in (api.functions_header, api.methods_fragment, api.implementations_header, api.definitions, registry):
        list(write(forms))
    rules = {gradients.identifier(form): "RULE" for form in forms if gradients.can_have_rule(form)}
    list(gradients.hooks(forms, rules))


def run(data):
    with contextlib.suppress(TableError):
        generate(data.decode(errors="replace"))


def fuzz(path, flags):
    import atheris

    if path.is_dir():
        for number, line in enumerate(seeds()):
            (path / f"seed-{number}").write_text(line, encoding="utf-8")
        path.with_suffix(".dict").write_text("".join(f'"{word}"\n' for word in WORDS))
        flags = [f"-dict={path.with_suffix('.dict')}", *flags]
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("opgen.") else []:
            if getattr(value, "__module__", None) == name and hasattr(value, "__code__"):
                atheris.instrument_func(value)
    atheris.Setup([sys.argv[0], str(path), "-max_len=512", *flags], run)
    atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        fuzz(Path(sys.argv[1]), sys.argv[2:])
    else:
        for seed in seeds()[::20]:
            generate(seed)
