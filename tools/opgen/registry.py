"""Writes the by-name registry: a constant array, sorted by name, of schemas and calls on boxed arguments."""

import json
from collections.abc import Iterator

from .api import cpp_function
from .signature import Parameter, parameters_of
from .table import Form


def unboxed(parameter: Parameter) -> str:
    if parameter.type == "TensorOptions":
        return f"a.options({parameter.position}, {parameter.default or '{}'})"
    default = "" if parameter.default is None else f", {parameter.default}"
    return f"a.get<{parameter.type}>({parameter.position}{default})"


def registry(forms: list[Form]) -> Iterator[str]:
    yield from ('#include "ops/boxing.h"', '#include "ops/implementations.h"', "namespace wick {", "namespace {")
    lists = dict.fromkeys(form.schema.arguments for form in forms)
    names = {arguments: f"kArguments{number}" for number, arguments in enumerate(lists) if arguments}
    for arguments, name in names.items():
        items = ", ".join(
            f'{{"{each.name}", "{each.type}", {json.dumps(each.default is not None)}, '
            f"{json.dumps(each.keyword_only)}, {json.dumps(each.is_written)}}}"
            for each in arguments
        )
        yield f"constexpr OpArgument {name}[] = {{{items}}};"
    yield "constexpr Op kOps[] = {"
    for form in sorted(forms, key=lambda form: form.schema.full_name):
        schema = form.schema
        call = f"wick::{cpp_function(form)}({', '.join(map(unboxed, parameters_of(form)))})"
        result = f"return ops::box({call});" if schema.results else f"{call}; return std::vector<IValue>();"
        yield f'  {{"{schema.full_name}", {json.dumps(str(schema))}, {names.get(schema.arguments, "{}")},'
        yield f"   {json.dumps(form.row.is_pointwise)}, [](const BoxedArguments& a) {{ {result} }}}},"
    yield from ("};", "}", "ArrayRef<Op> all_ops() { return kOps; }", "}")
