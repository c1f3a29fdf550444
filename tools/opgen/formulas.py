"""Lists the formula structs, so that writing one is all it takes to get its loops."""

import re
from collections.abc import Iterator
from pathlib import Path

FORMULA = re.compile(r"^struct (\w+) : Formula<", re.MULTILINE)

Groups = dict[str, list[str]]


def read_formulas(folder: Path) -> Groups:
    """The names of the formulas in each file."""
    return {path.stem: FORMULA.findall(path.read_text(encoding="utf-8")) for path in sorted(folder.glob("*.h"))}


def formula_list(groups: Groups) -> Iterator[str]:
    yield "#pragma once"
    yield "#define WICK_FOR_EACH_FORMULA_GROUP(X) " + " ".join(f"X({group})" for group in groups)
    pairs = (f"X({group}, {name})" for group, names in groups.items() for name in names)
    yield "#define WICK_FOR_EACH_FORMULA(X) " + " ".join(pairs)


def all_formulas(groups: Groups) -> Iterator[str]:
    yield from (f'#include "pointwise/formulas/{group}.h"' for group in groups)


def cpu_loops(group: str, names: list[str]) -> Iterator[str]:
    """One unit a group, so that a change to a formula recompiles only its neighbours."""
    yield f'#define WICK_FORMULA_FILE "pointwise/formulas/{group}.h"'
    yield f"#define WICK_FORMULAS {', '.join(names)}"
    yield f"#define WICK_LOOP_FINDER find_{group}_loop"
    yield '#include "cpu/pointwise_loops.inc"'
