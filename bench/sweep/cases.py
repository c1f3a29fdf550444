"""Drawing the cases of one op, checking that the two libraries agree on each, and timing both."""

import contextlib
import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from differences import REFERENCES, TABLE_DIFFERENCES, WIDER_RESULTS
from oracle import HAS_FREE_SIGNS, HAS_TIES, UNSPECIFIED, flattened, to_wick
from samples import Draw, make_keywords

import wick

ELEMENTS = {"tiny": 24, "cache": 60_000, "memory": 6_000_000}
FALLBACK_DTYPES = ("float32", "int64", "complex64", "bool")
TOLERANCES = {"float16": 1e-2, "bfloat16": 5e-2, "float64": 1e-6}
LONGEST_CALL_SECONDS = 0.15
Call = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    size: str
    dtype: str
    layout: str
    order: str
    threads: int
    direction: str
    seed: int


@dataclass(frozen=True)
class Timing:
    op: str
    case: Case
    shapes: str
    ours: float
    theirs: float
    difference: str  # Empty if the results agree.

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def covering_cases(axes: Sequence[Sequence[Any]], count: int, seed: str) -> Iterator[Case]:
    """Each axis goes through all its values, in an order of its own, before any comes twice."""
    dice = random.Random(seed)
    columns = [[value for _ in range(count) for value in dice.sample(axis, len(axis))] for axis in axes]
    for size, dtype, layout, order, threads, direction in list(zip(*columns, strict=False))[:count]:
        yield Case(size, dtype, layout, order, threads, direction, dice.randrange(1 << 30))


def best_seconds(call: Call, seconds: float) -> float:
    time.sleep(0.002)  # The other library's threads stop spinning.
    best, repeats, rounds, end = float("inf"), 1, 0, time.perf_counter() + seconds
    while rounds < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        taken = time.perf_counter() - start
        best, rounds = min(best, taken / repeats), rounds + 1 + (taken > LONGEST_CALL_SECONDS / 5)
        repeats *= 4 if taken < 5e-5 else 1
    return best


def by_position(op: Any, keywords: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The arguments as users pass them: by position as far as they can be, and the rest by name."""
    positional = []
    rest = dict(keywords)
    for argument in op._schema.arguments:
        if argument.kwarg_only or argument.name not in rest:
            break
        positional.append(rest.pop(argument.name))
    return positional, rest


def pytorch_call(op: Any, keywords: dict[str, Any]) -> Call:
    """Through the function that users call, where there is one: `torch.ops` adds microseconds to each call."""
    name = op._schema.name.removeprefix("aten::")
    positional, rest = by_position(op, keywords)
    holders = [getattr(torch._C, each) for each in ("_VariableFunctions", "_nn", "_linalg", "_special", "_fft")]
    for holder in (*holders, torch._C.TensorBase):
        try:
            function = getattr(holder, name)
            function(*positional, **rest)
        except (AttributeError, TypeError, RuntimeError):
            continue
        return lambda: function(*positional, **rest)
    return lambda: op(**keywords)


def backward_call(library: Any, name: str, op: Any, keywords: dict[str, Any]) -> Call:
    """Of the first result, with respect to each floating input. The same calls make the same seed in both libraries."""
    inputs = [
        each.requires_grad_()
        for key, value in keywords.items()
        for each in flattened(value)
        if isinstance(each, library.Tensor) and each.is_floating_point() and not re.match("running_|target$", key)
    ]
    result = flattened(op(**keywords))[0]
    if name.endswith("svd"):  # The signs of singular vectors are free, and so is the order of eigenvalues.
        result = result.square()
    elif re.search("eig(vals)?$", name):
        result = result.square().sum(-1)
    # Its period is a large prime, since a seed that is the same along a dimension makes some gradients mere rounding.
    seed = (
        library.arange(result.numel()).remainder(8191).remainder(7).add(1).div(8).to(result.dtype).reshape(result.shape)
    )
    return lambda: library.autograd.grad(result, inputs, seed, retain_graph=True, allow_unused=True)


def errors_of(name: str, got: Any, want: Any) -> list[float]:
    """For each result, by norm, since a long sum in another order may differ widely in an element that is nearly 0."""
    pairs = list(zip(flattened(got), flattened(want), strict=True))
    errors = []
    for ours, theirs in pairs[: 1 if HAS_TIES.search(name) or re.search("embedding_bag|eig$", name) else None]:
        if not isinstance(theirs, torch.Tensor) or (ours is None and not theirs.any()):  # No gradient stands for zeros.
            continue
        if ours is None or tuple(ours.shape) != theirs.shape:
            return [float("inf")]
        wide = torch.complex128 if theirs.is_complex() else torch.float64
        a, b = (
            torch.from_dlpack(each.detach().to_dense()) if isinstance(each, wick.Tensor) else each.detach().to_dense()
            for each in (ours, theirs)
        )
        b = torch.where(b.to(a.dtype).isinf(), b.to(a.dtype), b) if a.dtype != b.dtype else b  # It may overflow.
        a, b = (each.to(wide).nan_to_num(7, 8, 9) for each in (a, b))
        a, b = (a.abs(), b.abs()) if HAS_FREE_SIGNS.search(name) or name.endswith("eigvals") else (a, b)
        a, b = (a.sort().values, b.sort().values) if re.search("eig(vals)?$", name) else (a, b)
        if b.norm().isinf():
            a, b = a * 1e-200, b * 1e-200
        errors.append(((a - b).norm() / (b.norm() + 1e-30)).item())
    return errors


def in_double(op: Any, value: Any) -> Any:
    """Arguments widened. The integers of a pointwise op are too, as it may make floats of them."""
    if isinstance(value, dict):
        return {key: in_double(op, each) for key, each in value.items()}
    if isinstance(value, list):
        return [in_double(op, each) for each in value]
    if isinstance(value, torch.Tensor):
        is_number = value.is_floating_point() or (value.dtype is torch.int64 and torch.Tag.pointwise in op.tags)
        return value.detach().double() if is_number else value
    return torch.float64 if isinstance(value, torch.dtype) and value.is_floating_point else value


def difference_between(name: str, case: Case, got: Any, want: Any, op: Any, keywords: dict[str, Any]) -> str:
    """Where the two are far apart, ours is right if it agrees with the op's reference in differences.py, or is about as
    near to the result in double as PyTorch's."""
    if name in TABLE_DIFFERENCES or UNSPECIFIED.search(name):
        return ""
    for ours, theirs in list(zip(flattened(got), flattened(want), strict=True))[: 1 if name in WIDER_RESULTS else None]:
        if isinstance(ours, wick.Tensor) and isinstance(theirs, torch.Tensor) and ours.dtype != to_wick(theirs.dtype):
            return f"{ours.dtype} in place of {theirs.dtype}"

    def run(function: Any, arguments: dict[str, Any]) -> Any:
        is_forward = case.direction == "forward"
        return function(**arguments) if is_forward else backward_call(torch, name, function, arguments)()

    def error_of(found: Any, right: Any) -> float:
        # Gradients have no free signs or order.
        return max(errors_of(name if case.direction == "forward" else "", found, right), default=0)

    tolerance = TOLERANCES.get(case.dtype, 2e-3)
    error, function = error_of(got, want), op
    for pattern, reference in REFERENCES:
        if not error <= tolerance and pattern.fullmatch(name):
            function = partial(reference, op)
            want = run(function, keywords)
            error = error_of(got, want)
    if error <= tolerance:
        return ""
    with contextlib.suppress(RuntimeError):
        exact = run(function, in_double(op, keywords))
        if error_of(got, exact) <= 1.5 * error_of(want, exact) < float("inf"):
            return ""
    return f"relative error {error:.1e}"


def draw_keywords(op: Any, case: Case, dtype: str) -> dict[str, Any]:
    """Grows towards the case's size, but stops short where PyTorch would take too long."""

    def drawn(elements: int) -> dict[str, Any]:
        keywords: dict[str, Any] = make_keywords(
            op, Draw(elements, getattr(torch, dtype), case.layout, case.order, case.seed)
        )
        return keywords

    wanted, modest = ELEMENTS[case.size], ELEMENTS["cache"]
    trial = drawn(min(wanted, modest))
    if wanted <= modest:
        return trial
    affordable = int(modest * LONGEST_CALL_SECONDS / best_seconds(lambda: op(**trial), 0))
    return trial if affordable < 3 * modest else drawn(min(affordable // 2, wanted))


def prepare(name: str, overload: str, case: Case) -> tuple[Case, dict[str, Any], dict[str, Any]] | None:
    """The nearest case that PyTorch accepts, with its arguments for wick and for PyTorch."""
    op = getattr(getattr(torch.ops.aten, name), overload)
    is_plain = not any(each.is_write for each in op._schema.arguments)
    for dtype in dict.fromkeys((case.dtype, *FALLBACK_DTYPES)):
        try:
            keywords = draw_keywords(op, case, dtype)
            converted = to_wick(keywords)
            first = flattened(op(**to_copies(keywords)))[0]
            to_wick(first.dtype if isinstance(first, torch.Tensor) else None)
        except Exception:  # PyTorch refuses the sample, or wick has no such dtype.
            continue
        direction = case.direction if is_plain and is_differentiable(op, keywords, case) else "forward"
        return replace(case, dtype=dtype, direction=direction), converted, keywords
    return None


def to_copies(keywords: dict[str, Any]) -> dict[str, Any]:
    return {name: each.clone() if isinstance(each, torch.Tensor) else each for name, each in keywords.items()}


def is_differentiable(op: Any, keywords: dict[str, Any], case: Case) -> bool:
    try:
        return case.direction == "backward" and bool(backward_call(torch, "", op, to_copies(keywords))())
    except (RuntimeError, AttributeError, ValueError):
        return False


def measure(
    name: str, overload: str, case: Case, timer: Callable[..., tuple[float, float]] | None, seconds: float
) -> Timing | None:
    """`timer` times the case in C++; without one it is timed from here."""
    wick.set_num_threads(case.threads)
    torch.set_num_threads(case.threads)
    if (prepared := prepare(name, overload, case)) is None:
        return None
    case, converted, keywords = prepared
    our_op, their_op = (getattr(getattr(library.ops.aten, name), overload) for library in (wick, torch))
    full_name = name if overload == "default" else f"{name}.{overload}"
    tensors = [each for value in keywords.values() for each in flattened(value) if isinstance(each, torch.Tensor)]
    shapes = " ".join("x".join(map(str, each.shape)) or "()" for each in tensors[:3])
    shapes += "".join(f" {key}={keywords[key]}" for key in ("dim", "groups", "k", "reduce") if key in keywords)

    try:
        if case.direction == "backward":
            ours, theirs = backward_call(wick, name, our_op, converted), backward_call(torch, name, their_op, keywords)
            got, want = ours(), theirs()
        else:
            got, want = our_op(**converted), their_op(**keywords)
        difference = difference_between(name.removesuffix("_"), case, got, want, their_op, keywords)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        return Timing(full_name, case, shapes, 1, 1, f"refused: {str(error)[:90]}")
    del got, want
    if timer:
        return Timing(full_name, case, shapes, *timer(full_name, case, keywords, seconds), difference)
    if case.direction == "forward":
        positional, rest = by_position(their_op, converted)
        ours, theirs = lambda: our_op(*positional, **rest), pytorch_call(their_op, keywords)
    times = [best_seconds(call, seconds) for call in (ours, theirs)]
    if times[0] > times[1]:  # A loss is worth a second look, as it may be noise.
        times = [min(first, best_seconds(call, seconds)) for first, call in zip(times, (ours, theirs), strict=True)]
    return Timing(full_name, case, shapes, times[0], times[1], difference)
