"""How a schema looks in C++. The signatures accept what LibTorch's do."""

from dataclasses import dataclass, replace

from .schema import Schema, TableError, Value
from .table import FACTORY_ARGUMENTS, Form, Kind

PLAIN_TYPES = {"int": "int64_t", "float": "double", "bool": "bool", "str": "std::string_view"} | {
    name: name for name in ("ScalarType", "MemoryFormat", "Layout", "Device")
}
ARGUMENT_TYPES = (
    PLAIN_TYPES
    | {f"{name}?": f"std::optional<{cpp}>" for name, cpp in PLAIN_TYPES.items()}
    | {
        "Tensor": "const Tensor&",
        "Tensor?": "OptionalTensor",
        "Tensor[]": "TensorList",
        "Tensor?[]": "OptionalTensorList",
        "Scalar": "const Scalar&",
        "Scalar?": "const std::optional<Scalar>&",
        "Generator?": "const std::optional<Generator>&",
        "Scalar[]": "ArrayRef<Scalar>",
        "bool[3]": "std::array<bool, 3>",
        "int[]": "IntArrayRef",
        "int[]?": "OptionalIntArrayRef",
        "float[]?": "std::optional<ArrayRef<double>>",
    }
)
RESULT_TYPES = PLAIN_TYPES | {"Tensor": "Tensor", "Tensor[]": "std::vector<Tensor>", "Scalar": "Scalar"}
NAMED_DEFAULTS = {
    "None": "std::nullopt",
    "True": "true",
    "False": "false",
    "contiguous_format": "MemoryFormat::Contiguous",
    "long": "kLong",
    "Mean": "1",
}


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    default: str | None
    position: int  # In the schema. TensorOptions stands for four arguments, and has that of the first.
    source: Value

    @property
    def holds_tensors(self) -> bool:
        return self.source.base == "Tensor"


def default_of(argument: Value) -> str | None:
    text = argument.default
    if text is None:
        return None
    return NAMED_DEFAULTS.get(text) or text.replace("[", "{").replace("]", "}").replace("'", '"')


def parameter_of(argument: Value, position: int) -> Parameter:
    if argument.type not in ARGUMENT_TYPES:
        raise TableError(f"the generator knows no C++ type for '{argument}'")
    cpp_type = "Tensor&" if argument.is_written else ARGUMENT_TYPES[argument.type]
    return Parameter(cpp_type, argument.name, default_of(argument), position, argument)


def parameters_of(form: Form) -> list[Parameter]:
    parameters: list[Parameter] = []
    for position, argument in enumerate(form.schema.arguments):
        parameter = parameter_of(argument, position)
        if not (form.row.is_factory and argument.name in FACTORY_ARGUMENTS):
            parameters.append(parameter)
        elif argument.name == FACTORY_ARGUMENTS[0]:
            default = None if argument.default is None else "{}" if argument.default == "None" else default_of(argument)
            parameters.append(Parameter("TensorOptions", "options", default, position, argument))
    if form.kind is Kind.OUT:
        parameters.sort(key=lambda parameter: not parameter.source.is_written)
    return parameters


def declared(form: Form, parameters: list[Parameter]) -> str:
    """The parameter list with the defaults that C++ allows: the trailing ones."""
    bare = form.row.value("no_default").split(",")
    words: list[str] = []
    optional = True
    for parameter in reversed(parameters):
        optional = optional and parameter.default is not None and parameter.name not in bare
        words.insert(0, f"{parameter.type} {parameter.name}" + (f" = {parameter.default}" if optional else ""))
    return ", ".join(words)


def defined(parameters: list[Parameter]) -> str:
    return ", ".join(f"{parameter.type} {parameter.name}" for parameter in parameters)


def as_operands(parameters: list[Parameter]) -> list[Parameter]:
    """A pointwise implementation takes tensors and scalars alike, so that one function serves every overload."""
    return [replace(each, type="Operand") if each.source.base in ("Tensor", "Scalar") else each for each in parameters]


def result_type(schema: Schema) -> str:
    if unknown := [result for result in schema.results if result.type not in RESULT_TYPES]:
        raise TableError(f"the generator knows no C++ type for the result '{unknown[0]}'")
    types = ["Tensor&" if result.is_written else RESULT_TYPES[result.type] for result in schema.results]
    return "void" if not types else types[0] if len(types) == 1 else f"std::tuple<{', '.join(types)}>"


def function_name(form: Form) -> str:
    return f"{form.schema.name}_out" if form.kind is Kind.OUT else form.schema.name


def cpp_function(form: Form) -> str:
    """Ops that LibTorch offers only as methods keep their free function out of users' way."""
    return f"{'method_only::' if 'method_only' in form.row else ''}{function_name(form)}"
