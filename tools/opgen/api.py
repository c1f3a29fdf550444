"""Writes the public functions and methods, and the declarations of what implements them.

A public function sees to recording, screens its tensors, calls the implementation, and puts its name on any error.
"""

from collections.abc import Iterator

from . import gradients
from .signature import (
    Parameter,
    as_operands,
    cpp_function,
    declared,
    defined,
    function_name,
    parameters_of,
    result_type,
)
from .table import Form, Kind, Row


def is_method(form: Form) -> bool:
    return form.kind is not Kind.OUT and ("method" in form.row or "method_only" in form.row)


def without_self(form: Form) -> list[Parameter]:
    return [parameter for parameter in parameters_of(form) if parameter.name != "self"]


def plain_form(row: Row) -> Form:
    return Form(row, Kind.PLAIN, row.schema)


def function_declaration(form: Form) -> str:
    return f"{result_type(form.schema)} {function_name(form)}({declared(form, parameters_of(form))});"


def functions_header(forms: list[Form]) -> Iterator[str]:
    yield from ("#pragma once", "#include <wick/core/tensor.h>", "namespace wick {")
    yield from (f"WICK_API {function_declaration(form)}" for form in forms if "method_only" not in form.row)
    yield "}"


def methods_fragment(forms: list[Form]) -> Iterator[str]:
    for form in filter(is_method, forms):
        yield f"{result_type(form.schema)} {function_name(form)}({declared(form, without_self(form))}) const;"


def implementation_declarations(form: Form) -> Iterator[tuple[str, str, str]]:
    """The namespace, the text, and a key that tells overloads apart."""
    row, parameters = form.row, parameters_of(form)
    name = row.value("calls", row.schema.name)
    if row.is_pointwise:
        parameters = as_operands(parameters)
    into = ", Into into" if row.is_pointwise else ""
    result = "void" if any(each.is_written for each in row.schema.results) else result_type(row.schema)
    key = f"{name}({[parameter.type for parameter in parameters]}{into})"
    if "formula" not in row and "copy_of" not in row:
        yield "ops", f"{result} {name}({defined(parameters)}{into});", key
    if "mkldnn" in row:
        answer = "bool" if result == "void" else f"std::optional<{result}>"
        yield "ops::mkldnn", f"{answer} {name}({defined(parameters)}{into});", key


def implementations_header(forms: list[Form]) -> Iterator[str]:
    yield from ("#pragma once", "#include <wick/ops/functions.h>", '#include "ops/operand.h"')
    declarations = {
        (namespace, key): text
        for form in forms
        if form.kind is Kind.PLAIN
        for namespace, text, key in implementation_declarations(form)
    }
    yield from (f"namespace wick::{namespace} {{ {text} }}" for (namespace, _), text in declarations.items())
    yield "namespace wick::method_only {"
    yield from (function_declaration(form) for form in forms if "method_only" in form.row)
    yield "}"
    yield from gradients.declarations(forms)


def implementation_call(form: Form, namespace: str = "ops") -> str:
    row = form.row
    target = form.written[0].name if form.written else ""
    words = [parameter.name for parameter in parameters_of(plain_form(row))]
    if form.kind is Kind.OUT and row.is_factory:
        words[words.index("options")] = f"{target}.options()"
    if form.kind is Kind.OUT and "out_sets_dtype" in row:
        words[words.index("dtype")] = f"dtype.value_or({target}.scalar_type())"
    if "copy_of" in row:
        return f"ops::copy_of({words[0]}.{row.value('copy_of')}({', '.join(words[1:])}))"
    if row.is_pointwise:
        into = {Kind.PLAIN: "ops::Into()", Kind.IN_PLACE: f"ops::Into::in_place({target})"}
        destination = into.get(form.kind, f"ops::Into::out({target})")
        if "formula" in row and namespace == "ops":
            return f"ops::pointwise(FormulaId::{row.value('formula')}, {{{', '.join(words)}}}, {destination})"
        words.append(destination)
    return f"{namespace}::{row.value('calls', row.schema.name)}({', '.join(words)})"


def hand_back(form: Form) -> str:
    """The return statement of a form whose results are its own arguments."""
    names = [argument.name for argument in form.written]
    return f"return {names[0]};" if len(names) == 1 else f"return {{{', '.join(names)}}};"


def changes_elements(form: Form) -> bool:
    return "reshapes" not in form.row and not form.row.is_view


def finish_write(form: Form) -> str:
    bumps = [f"ops::mark_written({argument.name});" for argument in form.written if changes_elements(form)]
    return " ".join([*bumps, hand_back(form)])


def mkldnn_detour(form: Form) -> Iterator[str]:
    """What to do when an argument is in the mkldnn layout: try oneDNN, else call again with strided copies."""
    if "mkldnn" in form.row and (form.kind is Kind.PLAIN or (form.kind is Kind.IN_PLACE and form.row.is_pointwise)):
        attempt = implementation_call(form, "ops::mkldnn")
        if form.written:
            yield f"if ({attempt}) {{ {finish_write(form)} }}"
        else:
            yield f"if (auto result = {attempt}) return *std::move(result);"
    convert = "ops::strided_read_only" if form.row.is_view else "ops::strided"
    words = [
        f"{each.name}_strided"
        if each.source.is_written
        else f"{convert}({each.name})"
        if each.holds_tensors
        else each.name
        for each in parameters_of(form)
    ]
    call = f"wick::{cpp_function(form)}({', '.join(words)})"
    if not form.written:
        yield f"return {call};"
        return
    yield from (f"Tensor {each.name}_strided = ops::strided({each.name});" for each in form.written)
    yield f"{call};"
    finish = "write_back" if changes_elements(form) else "rebind"
    yield from (f"ops::{finish}({each.name}, {each.name}_strided);" for each in form.written)
    yield hand_back(form)


def screening(form: Form) -> Iterator[str]:
    row = form.row
    tensors = [parameter.name for parameter in parameters_of(form) if parameter.holds_tensors]
    if not tensors:
        return
    rules = [
        f"ops::{rule}" for option, rule in (("any_device", "kAnyDevice"), ("cpu_only", "kCpuOnly")) if option in row
    ]
    rules += ["ops::kHostScalars"] if row.is_pointwise else []
    named = ", ".join(f'{{"{name}", {name}}}' for name in tensors)
    screen = f"ops::screen({{{named}}}, {' | '.join(rules) or 0})"
    traits = " | ".join(f"ops::traits_of({name})" for name in tensors)
    yield f"if (const unsigned traits = {traits}; traits != 0) [[unlikely]] {{"
    yield from (f"  {line}" for line in gradients.recording(form))
    if "any_layout" in row and form.kind is not Kind.OUT:
        yield f"  if (ops::needs_screening(traits)) {screen};"
    else:
        yield f"  if (ops::needs_screening(traits) && {screen}) {{"
        yield from (f"    {line}" for line in mkldnn_detour(form))
        yield "  }"
    yield "}"


def body(form: Form) -> Iterator[str]:
    yield from gradients.new_leaf(form)
    yield from screening(form)
    call = implementation_call(form)
    if not form.written:
        yield f"return {call};"
        return
    names = [argument.name for argument in form.written]
    if changes_elements(form):
        yield from (f"ops::check_writable({name});" for name in names)
    if not any(result.is_written for result in form.schema.results):
        yield f"auto results = {call};"
        yield from (f"ops::mark_written({name});" for name in names)
        yield "return results;"
        return
    if form.kind is Kind.PLAIN or form.row.is_pointwise:
        yield f"{call};"
    elif form.kind is Kind.OUT:
        delivery = f"ops::deliver(std::tie({', '.join(names)}), {call});"
        updated = form.row.value("updates")
        yield f"ops::undoing_on_failure({{{updated}}}, [&] {{ {delivery} }});" if updated else delivery
    else:
        yield f"ops::{'become' if form.row.is_view else 'overwrite'}({names[0]}, {call});"
    yield finish_write(form)


def definitions(forms: list[Form]) -> Iterator[str]:
    yield from ('#include "ops/boundary.h"', '#include "ops/implementations.h"', '#include "ops/pointwise.h"')
    if any("updates" in form.row for form in forms):
        yield '#include "ops/undo.h"'
    yield "namespace wick {"
    for form in forms:
        result, parameters = result_type(form.schema), parameters_of(form)
        yield f"{result} {cpp_function(form)}({defined(parameters)}) try {{"
        yield from (f"  {line}" for line in body(form))
        yield f'}} catch (...) {{ ops::rethrow_as("{function_name(form)}"); }}'
        if is_method(form):
            this = "const_cast<Tensor&>(*this)" if form.written else "*this"
            words = ", ".join(this if each.name == "self" else each.name for each in parameters)
            head = f"{result} Tensor::{function_name(form)}({defined(without_self(form))}) const"
            yield f"{head} {{ return wick::{cpp_function(form)}({words}); }}"
    yield "}"
