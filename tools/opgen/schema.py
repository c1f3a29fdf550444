"""ATen schemas, such as `add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor`."""

import re
from dataclasses import dataclass

NAME = re.compile(r"[A-Za-z_][A-Za-z_0-9]*")
SCHEMA = re.compile(r"(?P<name>\w+)(?:\.(?P<overload>\w+))?\((?P<arguments>.*)\) -> (?P<results>.+)", re.ASCII)
VALUE = re.compile(
    r"(?P<base>[A-Za-z]+)(?P<alias>\([a-z!*> -]+\))?(?P<suffix>\??(?:\[\d*\]\??)?)(?: (?P<name>\w+))?"
    r"""(?:=(?P<default>[-+.\w]+|\[[-, \w]*\]|'\w*'|"\w*"))?""",
    re.ASCII,
)
COMMA = re.compile(r", (?![^\[]*\])")


class TableError(Exception):
    pass


@dataclass(frozen=True)
class Value:
    """An argument or a result."""

    base: str
    name: str = ""
    alias: str = ""
    suffix: str = ""
    default: str | None = None
    keyword_only: bool = False

    @property
    def type(self) -> str:
        """Without what makes no difference in C++: alias marks, symbolic sizes and the length of a list of ints."""
        base = self.base.removeprefix("Sym").lower() if self.base.startswith("Sym") else self.base
        return base + (self.suffix if base == "bool" else re.sub(r"\d", "", self.suffix))

    @property
    def is_written(self) -> bool:
        return "!" in self.alias

    def __str__(self) -> str:
        name = f" {self.name}" if self.name else ""
        default = "" if self.default is None else f"={self.default}"
        return f"{self.base}{self.alias}{self.suffix}{name}{default}"


@dataclass(frozen=True)
class Schema:
    name: str
    overload: str
    arguments: tuple[Value, ...]
    results: tuple[Value, ...]

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    def __str__(self) -> str:
        words = [str(each) for each in self.arguments if not each.keyword_only]
        if keywords := [str(each) for each in self.arguments if each.keyword_only]:
            words += ["*", *keywords]
        results = ", ".join(map(str, self.results))
        return f"{self.full_name}({', '.join(words)}) -> {results if len(self.results) == 1 else f'({results})'}"


def parse_values(text: str) -> tuple[Value, ...]:
    values: list[Value] = []
    keyword_only = False
    for word in filter(None, COMMA.split(text)):
        if word == "*":
            keyword_only = True
        elif match := VALUE.fullmatch(word):
            name, alias = match["name"] or "", match["alias"] or ""
            values.append(Value(match["base"], name, alias, match["suffix"], match["default"], keyword_only))
        else:
            raise TableError(f"cannot read '{word}'")
    return tuple(values)


def parse_schema(text: str) -> Schema:
    match = SCHEMA.fullmatch(text)
    if not match:
        raise TableError(f"'{text}' is not a schema")
    results = match["results"][1:-1] if match["results"].startswith("(") else match["results"]
    schema = Schema(match["name"], match["overload"] or "", parse_values(match["arguments"]), parse_values(results))
    if str(schema) != text:
        raise TableError(f"'{text}' is not a schema; did you mean '{schema}'?")
    return schema
