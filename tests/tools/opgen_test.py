"""The generator of the op table."""

import shutil
import tempfile
import unittest
from pathlib import Path

from opgen.__main__ import generate
from opgen.schema import TableError, parse_schema
from opgen.table import forms_of, parse_row, read_forms

SOURCE = Path(__file__).resolve().parents[2] / "src"


class Generator(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_every_schema_reads_back_as_it_is_printed(self):
        for form in read_forms(SOURCE / "ops/table"):
            self.assertEqual(parse_schema(str(form.schema)), form.schema)

    def test_a_row_gives_its_other_forms(self):
        row = parse_row("any", "add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor | inplace out=out")
        self.assertEqual(
            [str(form.schema) for form in forms_of(row)][1:],
            [
                "add_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!)",
                "add.out(Tensor self, Tensor other, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)",
            ],
        )

    def test_a_fault_is_reported_with_its_line(self):
        for text, message in (
            ("f(Tensor self) -> Tensor | metod", "unknown option 'metod'"),
            ("f(Tensor self)", "not a schema"),
            ("g() -> Tensor", "already in the table"),
            ("f(Tensor self) -> Tensor, *, Tensor", "did you mean"),
            ("f(int[] dims=[0) -> Tensor", "cannot read"),
            ("f(Tensor) -> Tensor", "a name of its own"),
            ("f(Tensor out) -> Tensor | out", "a name of its own"),
            ("f() -> Tensor(a!)", "no argument"),
            ("f() -> Tensor | inplace", "first argument"),
            ("f(Tensor self) -> Tensor | out out_names=a,b", "a name for each"),
            ("f(Tensor self) -> Tensor | out out_sets_dtype", "needs an argument 'dtype'"),
        ):
            (self.folder / "rows.ops").write_text(f"g() -> Tensor\n{text}\n")
            with self.assertRaisesRegex(TableError, f"rows.ops:2: .*{message}"):
                read_forms(self.folder)

    def test_a_row_and_a_formula_make_a_pointwise_op(self):
        for part in ("ops/table", "pointwise/formulas"):
            shutil.copytree(SOURCE / part, self.folder / part)
        with (self.folder / "ops/table/pointwise.ops").open("a") as table:
            table.write("softsign(Tensor self) -> Tensor | method inplace out formula=Softsign\n")
        with (self.folder / "pointwise/formulas/activation.h").open("a") as formulas:
            formulas.write("struct Softsign : Formula<1, kOnFloat> {\n  static T value(T x);\n};\n")
        generate(self.folder, self.folder / "out")
        for name, text in (
            ("include/wick/ops/functions.h", "Tensor& softsign_out(Tensor& out, const Tensor& self);"),
            ("include/wick/ops/methods.inc", "Tensor& softsign_() const;"),
            ("src/ops/pointwise_functions.cpp", "ops::pointwise(FormulaId::Softsign, {self}, ops::Into())"),
            ("src/ops/all_ops.cpp", '"softsign.out"'),
            ("src/cpu/activation_loops.cpp", "Softsign"),
        ):
            self.assertIn(text, (self.folder / "out" / name).read_text())


if __name__ == "__main__":
    unittest.main()
