"""The rows of the op table, and the callable forms that each gives. docs/architecture.md explains the options."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from .schema import NAME, Schema, TableError, Value, parse_schema

OPTIONS = frozenset(
    {"method", "method_only", "inplace", "out", "out_names", "out_sets_dtype", "updates", "no_default"}
    | {"formula", "pointwise", "calls", "copy_of", "reshapes", "mkldnn", "any_layout", "any_device", "cpu_only"}
)
FACTORY_ARGUMENTS = ("dtype", "layout", "device", "pin_memory")


@dataclass(frozen=True)
class Row:
    section: str
    schema: Schema
    options: dict[str, str | None]

    def __contains__(self, option: str) -> bool:
        return option in self.options

    def value(self, option: str, otherwise: str = "") -> str:
        given = self.options.get(option)
        return otherwise if given is None else given

    @property
    def is_pointwise(self) -> bool:
        return "formula" in self or "pointwise" in self

    @property
    def is_view(self) -> bool:
        return any(result.alias and not result.is_written for result in self.schema.results)

    @property
    def is_factory(self) -> bool:
        return set(FACTORY_ARGUMENTS) <= {argument.name for argument in self.schema.arguments}


class Kind(Enum):
    PLAIN = auto()
    IN_PLACE = auto()
    OUT = auto()


@dataclass(frozen=True)
class Form:
    """One function that users can call."""

    row: Row
    kind: Kind
    schema: Schema

    @property
    def written(self) -> list[Value]:
        return [argument for argument in self.schema.arguments if argument.is_written]


def in_place_schema(row: Row) -> Schema:
    first, *rest = row.schema.arguments
    overload = row.value("inplace", row.schema.overload)
    return Schema(
        f"{row.schema.name}_", overload, (replace(first, alias="(a!)"), *rest), (Value("Tensor", "", "(a!)"),)
    )


def out_schema(row: Row) -> Schema:
    schema = row.schema
    results = [replace(result, alias=f"({chr(ord('a') + i)}!)") for i, result in enumerate(schema.results)]
    usual_names = "out" if len(results) == 1 else ",".join(result.name for result in results)
    names = row.value("out_names", usual_names).split(",")
    if len(names) != len(results) or any(result.type != "Tensor" for result in results):
        raise TableError("an out= form needs results that are tensors, and a name for each")
    outs = [replace(result, name=name, keyword_only=True) for result, name in zip(results, names, strict=True)]
    inputs = [each for each in schema.arguments if not (row.is_factory and each.name in FACTORY_ARGUMENTS)]
    overload = row.value("out", f"{schema.overload}_out".lstrip("_"))
    return Schema(schema.name, overload, (*inputs, *outs), tuple(results))


def checked(form: Form) -> Form:
    schema = form.schema
    names = [argument.name for argument in schema.arguments]
    if not all(NAME.fullmatch(name) for name in [*names, schema.overload or "_"]) or len(set(names)) < len(names):
        raise TableError(f"{schema} needs a name of its own for each argument, and a name for its overload or none")
    if sum(result.is_written for result in schema.results) > len(form.written):
        raise TableError(f"{schema.full_name} has a written result that is no argument")
    return form


def forms_of(row: Row) -> Iterator[Form]:
    yield checked(Form(row, Kind.PLAIN, row.schema))
    if "inplace" in row:
        yield checked(Form(row, Kind.IN_PLACE, in_place_schema(row)))
    if "out" in row:
        yield checked(Form(row, Kind.OUT, out_schema(row)))


def parse_row(section: str, line: str) -> Row:
    schema, _, words = line.partition("|")
    options = {key: value if sign else None for key, sign, value in (word.partition("=") for word in words.split())}
    if unknown := sorted(options.keys() - OPTIONS):
        raise TableError(f"unknown option '{unknown[0]}'")
    row = Row(section, parse_schema(schema.strip()), options)
    arguments = row.schema.arguments
    if ("inplace" in row or "copy_of" in row) and (not arguments or arguments[0].type != "Tensor"):
        raise TableError("'inplace' and 'copy_of' need a first argument that is a tensor")
    if "out_sets_dtype" in row and (row.is_factory or "dtype" not in [each.name for each in arguments]):
        raise TableError("'out_sets_dtype' needs an argument 'dtype', and does not suit a factory")
    return row


def read_forms(folder: Path) -> list[Form]:
    forms: dict[str, Form] = {}
    for path in sorted(folder.glob("*.ops")):
        for number, line in enumerate(path.read_text(encoding="utf-8", errors="replace").splitlines(), 1):
            if not line.strip() or line.startswith("#"):
                continue
            try:
                for form in forms_of(parse_row(path.stem, line)):
                    if forms.setdefault(form.schema.full_name, form) is not form:
                        raise TableError(f"{form.schema.full_name} is already in the table")
            except TableError as error:
                raise TableError(f"{path}:{number}: {error}") from None
    return list(forms.values())
