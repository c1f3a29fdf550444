"""Lists the formula structs and their gradients, so that writing one is all it takes to get its loops."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .schema import TableError

FORMULA = re.compile(r"^struct (\w+) : Formula<(.*?)> \{$(.*?)^\};", re.MULTILINE | re.DOTALL)
FUNCTION = re.compile(r"static \w+ (value|grad_\w+)\(([^)]*)\)")


@dataclass(frozen=True)
class Gradient:
    function: str
    position: int  # Of the input that it is for.
    sources: list[str]  # What it takes after dy: positions among the arguments of `value`, or kResult.
    fused: str | None  # The name of the formula that it is compiled as.


@dataclass(frozen=True)
class Formula:
    name: str
    gradients: list[Gradient]
    has_cheap_gradients: bool


Groups = dict[str, list[Formula]]


def parse_formula(name: str, traits: str, body: str) -> Formula:
    functions = {
        function: [word.split()[-1].strip("/*") for word in text.split(",")]
        for function, text in FUNCTION.findall(body)
    }
    sources = {argument: str(i) for i, argument in enumerate(functions.pop("value"))} | {"result": "kResult"}
    is_cheap = "kCheapGradient" in traits
    fuses = is_cheap or "kFusedGradient" in traits
    gradients = []
    for function, (_, *taken) in functions.items():
        subject = function.removeprefix("grad_")
        if unknown := sorted({subject, *taken} - sources.keys()):
            raise TableError(f"{name}::{function} names '{unknown[0]}', which is no argument of its value")
        fused = f"{name}Grad{subject.title()}" if fuses and taken else None
        gradients.append(Gradient(function, int(sources[subject]), [sources[each] for each in taken], fused))
    return Formula(name, gradients, is_cheap)


def read_formulas(folder: Path) -> Groups:
    """The formulas in each file."""
    return {
        path.stem: [parse_formula(*found) for found in FORMULA.findall(path.read_text(encoding="utf-8"))]
        for path in sorted(folder.glob("*.h"))
    }


def names_of(formulas: list[Formula]) -> list[str]:
    fused = [gradient.fused for formula in formulas for gradient in formula.gradients if gradient.fused]
    return [formula.name for formula in formulas] + fused


def fused_gradients(formulas: list[Formula]) -> Iterator[str]:
    for formula in formulas:
        for gradient in filter(lambda each: each.fused, formula.gradients):
            call = f"{formula.name}::{gradient.function}(dy, rest...)"
            value = f"WICK_FN static T value(T dy, Rest... rest) {{ return {call}; }}"
            traits = "kOnFloat | kCheap" if formula.has_cheap_gradients else "kOnFloat"
            base = f"Formula<{1 + len(gradient.sources)}, {traits}>"
            yield f"struct {gradient.fused} : {base} {{ template <class T, class... Rest> {value} }};"


def formula_list(groups: Groups) -> Iterator[str]:
    yield "#pragma once"
    yield "#define WICK_FOR_EACH_FORMULA_GROUP(X) " + " ".join(f"X({group})" for group in groups)
    pairs = (f"X({group}, {name})" for group, formulas in groups.items() for name in names_of(formulas))
    yield "#define WICK_FOR_EACH_FORMULA(X) " + " ".join(pairs)


def all_formulas(groups: Groups) -> Iterator[str]:
    for group, formulas in groups.items():
        yield f'#include "pointwise/formulas/{group}.h"'
        yield from fused_gradients(formulas)


def all_gradients(groups: Groups) -> Iterator[str]:
    """Rows of X(formula, function, position, fused formula or count, sources...)."""
    for formula in (each for formulas in groups.values() for each in formulas):
        for gradient in formula.gradients:
            words = [formula.name, gradient.function, str(gradient.position), gradient.fused or "count"]
            yield f"WICK_GRADIENT({', '.join(words + gradient.sources)})"


def cpu_loops(group: str, formulas: list[Formula]) -> Iterator[str]:
    """One unit a group, so that a change to a formula recompiles only its neighbours."""
    yield f'#define WICK_FORMULA_FILE "pointwise/formulas/{group}.h"'
    yield f"#define WICK_FUSED_GRADIENTS {' '.join(fused_gradients(formulas))}"
    yield f"#define WICK_FORMULAS {', '.join(names_of(formulas))}"
    yield f"#define WICK_LOOP_FINDER find_{group}_loop"
    yield '#include "cpu/pointwise_loops.inc"'
