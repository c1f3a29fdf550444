// Exported programs: each is loaded and, if its numbers are small, optimized and run. The seeds reach every pass.
#include <wick/program.h>

#include <cmath>
#include <sstream>

#include "fuzz/json.h"
#include "fuzz/tracer.h"

namespace wick::fuzz {
namespace {

using Sizes = std::vector<int64_t>;
const IValue kNone;

// A program may ask for any amount of work. Numbers of 4 to 17 digits are too large to be quick, and too small to be
// refused.
bool is_small(std::string_view text) {
  size_t digits = 0;
  bool is_fraction = false;
  for (const char c : text) {
    if (c >= '0' && c <= '9') {
      ++digits;
      continue;
    }
    if (digits >= 4 && digits <= 17 && !is_fraction) return false;
    digits = 0;
    is_fraction = c == '.';
  }
  return true;
}

Program loaded(const std::string& file, const ProgramOptions& options) try {
  std::istringstream stream(file);
  return load_program(stream, options);
} catch (const Error& error) {
  check_message(error, "load_program: ");
  throw;
}

void run(const Program& program) try {
  std::vector<IValue> inputs;
  for (const ProgramInfo::Value& input : program.info().inputs) {
    Sizes sizes = input.sizes;
    double numel = 1;
    for (int64_t& size : sizes) numel *= static_cast<double>(size = size < 0 ? kVarying : size);
    if (numel > 4096) return;
    const bool is_tensor = input.dtype != ScalarType::Undefined;
    inputs.push_back(is_tensor ? IValue(ones(sizes, input.dtype)) : input.constant.value_or(kVarying));
  }
  program.run(inputs);
  program.call(inputs);  // The second run takes its memory from the arena.
} catch (const Error& error) {
  check_message(error, "");
  throw;
}

void load_and_run(std::string_view input) {
  const std::string file = pt2_of(input);
  if (!is_small(input)) return static_cast<void>(loaded(file, {.optimize = false}));
  constexpr ScalarType kDtypes[] = {kFloat, kDouble, kBFloat16};
  const size_t variant = std::hash<std::string_view>()(input) % 16;
  const Program program =
      loaded(file, {.dtype = variant < 3 ? std::optional(kDtypes[variant]) : std::nullopt, .optimize = variant != 3});
  if (variant == 4) program.text(), program.weights();
  run(program);
}

// Seeds

std::string linears() {
  Tracer t;
  const Tensor table = t.weight({5, 4}), x = t("embedding", {table, t.input({kVarying}, kLong)});
  const Tensor sum = t("add.Tensor", {t("linear", {x, t.weight({4, 4}), t.weight({4})}), x});
  return t.program(t("linear", {t("relu", {sum}), table}));
}

std::string siblings() {
  Tracer t;
  const Tensor x = t.input({2, 3, 4});
  const Tensor flat = t("addmm", {t.weight({2}), t("view", {x, Sizes{6, 4}}), t("t", {t.weight({2, 4})})});
  const Tensor other = t("add.Tensor", {t("matmul", {x, t.weight({4, 2})}), t.weight({2})});
  return t.program(t("cat", {std::vector{t("view", {flat, Sizes{2, 3, 2}}), other}, 1}));
}

std::string convolution() {
  Tracer t;
  const Tensor x = t.input({1, 6, 3, kVarying}), padded = t("pad", {x, Sizes{1, 1, 1, 1}, "constant"});
  const Tensor y = t("conv2d", {padded, t.weight({6, 6, 3, 3}), t.weight({6}), Sizes{1}, Sizes{0}, Sizes{1}, 1});
  const Tensor v = t.weight({6}), normed = t("batch_norm", {y, v, v, v, v, false, 0.1, 0.5, false});
  return t.program(t("silu", {t("add.Tensor", {normed, x})}));
}

std::string other_convolutions() {
  Tracer t;
  const Tensor x =
      t("conv1d.padding", {t.input({1, 16, 5}), t.weight({16, 1, 2}), kNone, Sizes{1}, "same", Sizes{1}, 16});
  const Tensor y = t("convolution", {x, t.weight({16, 6, 2}), kNone, Sizes{2}, Sizes{0}, Sizes{1}, true, Sizes{1}, 1});
  return t.program(t("hardtanh_", {t("mul.Tensor", {y, t.weight({6, 1})}), 0, 6}));
}

std::string attention() {
  Tracer t;
  const Tensor x = t.input({2, kVarying, 4}), mask = t.input({kVarying}, kBool);
  const Tensor scores = t("div.Tensor", {t("matmul", {x, t("transpose.int", {x, 1, 2})}), 2.5});
  const Tensor weights = t("_softmax", {t("masked_fill.Scalar", {scores, mask, -HUGE_VAL}), -1, false});
  return t.program(t("select.int", {t("bmm", {weights, x}), 1, 0}));
}

std::string shared_heads() {
  Tracer t;
  const Tensor query = t.input({1, 2, 3, 4}), key = t.input({1, 1, 3, 4});
  const Tensor wide = t("reshape", {t("expand", {t("unsqueeze", {key, 2}), Sizes{1, 1, 2, 3, 4}}), query.sizes()});
  const Tensor mask = t("tril", {t("ones", {Sizes{3, 3}, kBool})});
  return t.program(t("scaled_dot_product_attention", {query, wide, wide, mask}));
}

std::string norms() {
  Tracer t;
  const Tensor x = t.input({kVarying, 4}), centered = t("sub.Tensor", {x, t("mean.dim", {x, Sizes{-1}, true})});
  const Tensor spread = t("mean.dim", {t("pow.Tensor_Scalar", {centered, 2}), Sizes{1}, true});
  const Tensor normed = t("mul.Tensor", {centered, t("rsqrt", {t("add.Tensor", {spread, 0.5})})});
  return t.program(t("mul.Tensor", {normed, t.weight({4})}));
}

std::string slices() {
  Tracer t;
  const Tensor x = t("native_layer_norm", {t.input({6, 4}), Sizes{4}, kNone, kNone, 0.5});
  const Tensor y = t("reshape", {t("gelu", {t("linear", {x, t.weight({4, 4})})}), Sizes{6, 2, 2}});
  return t.program(t("slice.Tensor", {t("permute", {t("to.dtype", {y, kDouble}), Sizes{1, 0, 2}}), 1, 1, 3}));
}

std::string writes() {
  Tracer t;
  const Tensor x = t.input({2, 4}), state = t.weight({4}, "buffer"), y = t("dropout", {t("exp", {x}), 0.5, false});
  t("add_.Tensor", {t("split.Tensor", {y, 1}), state});
  t.write_back(state, t("sum.dim_IntList", {y, Sizes{0}}));
  return t.program(t("as_strided", {t("sigmoid_", {y}), Sizes{2}, Sizes{3}, 1}));
}

std::string sizes() {
  const std::string n = "{'as_sym_int':{'as_name':'n'}}", holds = "{'as_sym_bool':{'as_name':'b'}}";
  Tracer t;
  const Tensor x = t("neg", {t.input({kVarying, 2})}), y = t.input({kVarying});
  t.node("torch.ops.aten.sym_size.int", {{"self", x}, {"dim", 0}}, n);
  t.node("_operator.ge", {{"a", n}, {"b", 2}}, holds);
  t.node("torch.ops.aten._assert_scalar.default", {{"self", holds}, {"assert_msg", "small"}});
  t.node("torch.ops.aten.sym_constrain_range.default", {{"size", n}, {"min", 1}});
  const Tensor column = t("view", {y, "{'as_sym_ints':[{'as_name':'n'},{'as_int':-1}]}"});
  std::string program = t.program(t("add.Tensor", {t("mul.Tensor", {x, column}), n}),
                                  "0 < L[`x`].size()[0] // 2 <= max(L[`y`].shape[0], -2 ** 2) if True else not 1.5");
  // The second input's size is derived.
  const std::string symbol = "Symbol('s0', integer=True)";
  return program.replace(program.find(symbol, program.find("\"t2\":")), symbol.size(),
                         "Add(Mul(Integer(2), Symbol('s1')), Integer(1))");
}

std::string subgraphs() {
  Tracer body, t;
  const Tensor operand = body.input({2, 2});
  const std::string graph = body.subgraph(body("mm", {operand, operand}));
  const Tensor x = t.input({2, 2}), chosen = ones({2, 2}), wrapped = ones({2, 2}), cast = ones({2, 2});
  const Tensor holds = t.input({}, kBool);
  t.node("torch.ops.higher_order.cond", {{"", holds}, {"", graph}, {"", graph}, {"", std::vector{x}}}, chosen);
  t.node("torch.ops.higher_order.wrap_with_set_grad_enabled", {{"", false}, {"", graph}, {"", chosen}}, wrapped);
  t.node("torch.ops.higher_order.wrap_with_autocast",
         {{"", "cpu"}, {"", kHalf}, {"", true}, {"", false}, {"", graph}, {"", wrapped}}, cast);
  return t.program(cast);
}

std::string batches() {
  Tracer t;
  const Tensor x = t.input({2, 3}), item = ones(3), result = ones({2, 2, 3});
  t.node("torch._functorch.predispatch._add_batch_dim", {{"self", x}, {"batch_dim", 0}, {"level", 1}}, item);
  const Tensor y = t("mul.Tensor", {t("expand", {t("unsqueeze", {item, 0}), Sizes{2, 3}}), x});
  t.node("torch._functorch.predispatch._remove_batch_dim",
         {{"self", y}, {"level", 1}, {"batch_size", 2}, {"out_dim", 0}}, result);
  return t.program(result);
}

std::vector<std::string> programs() {
  return {linears(), siblings(), convolution(), other_convolutions(), attention(), shared_heads(), norms(),
          slices(),  writes(),   sizes(),       subgraphs(),          batches()};
}

// Mutations

// To another op that has all the arguments which the node names.
void change_op(std::string& text, size_t target, Choices& choices) {
  const size_t end = text.find('"', target), outputs = text.find(R"("outputs")", target);
  if (outputs == std::string::npos) return;
  const std::string_view inputs = std::string_view(text).substr(end, outputs - end);
  constexpr std::string_view kMark = R"(","arg")";
  size_t count = 0;
  for (size_t at = 0; (at = inputs.find(kMark, at + 1)) != std::string_view::npos;) ++count;
  for (int tries = 0; tries < 200; ++tries) {
    const Op& op = choices.among(all_ops());
    size_t named = 0;
    const auto is_given = [&](const OpArgument& argument) {
      const bool is_named = inputs.find(('"' + std::string(argument.name)).append(kMark)) != std::string_view::npos;
      return named += is_named, is_named || argument.has_default;
    };
    if (std::ranges::all_of(op.arguments, is_given) && named == count)
      return static_cast<void>(text.replace(target, end - target, str("torch.ops.aten.", op.name)));
  }
}

std::string expression(Choices& choices, int depth = 0) {
  constexpr const char* kAtoms[] = {"0",
                                    "1",
                                    "7",
                                    "64",
                                    "0.5",
                                    "1e30",
                                    "math.inf",
                                    "True",
                                    "9223372036854775807",
                                    "Integer(-1)",
                                    "Float('2.5')",
                                    "Symbol('s0')",
                                    "Symbol('s1')",
                                    "s0",
                                    "L['y']",
                                    "L['x'].size()[0]",
                                    "L['x'].shape[9]",
                                    "L",
                                    "",
                                    "("};
  constexpr const char* kOperators[] = {"+", "-", "*", "/",  "//", "%",  "**",    "<<",       ">>",         "&",
                                        "|", "^", "<", "<=", "==", "!=", " and ", " or not ", " if 0 else "};
  constexpr const char* kFunctions[] = {"",      "-",    "Add",   "Mul",     "FloorDiv", "Mod",   "Max",
                                        "Min",   "Pow",  "Where", "abs",     "int",      "round", "math.ceil",
                                        "floor", "sqrt", "log2",  "ToFloat", "Symbol"};
  const size_t way = depth > 3 ? 0 : choices.below(3);
  if (way == 0) return choices.among(kAtoms);
  std::string text = way == 1 ? "" : choices.among(kFunctions) + std::string("(");
  text += expression(choices, depth + 1);
  for (size_t more = choices.below(3); more > 0; --more) {
    text += way == 1 ? choices.among(kOperators) : ", ";
    text += expression(choices, depth + 1);
  }
  return way == 1 ? text : text + ')';
}

void mutate(std::string& text, std::string_view other, Choices& choices) {
  constexpr std::string_view kStarts[] = {R"("target":")", R"("expr_str":")", R"("guards_code":[")"};
  const size_t way = choices.below(20);
  const std::string_view start = kStarts[way < 2 ? way + 1 : 0];
  const size_t found = way < 4 ? text.find(start, choices.below(text.size() / 2 + 1)) : std::string::npos;
  if (found == std::string::npos) {
    return mutate_json(text, other, choices,
                       {"as_int", "as_int", "as_ints", "as_ints", "sizes", "sizes", "strides", "dtype", "name", "name",
                        "arg", "arg", "as_tensor", "as_tensor", "as_bool", "as_float", "nodes", "inputs", "outputs"});
  }
  const size_t begin = found + start.size();
  if (way >= 2) return change_op(text, begin, choices);
  text.replace(begin, text.find('"', begin) - begin, expression(choices));
}

const Registered kProgram({.name = "program",
                           .seeds = programs,
                           .run = load_and_run,
                           .words = {"constant_input", "tensor_constant", "user_input_mutation", "as_optional_tensors",
                                     "as_sym_float", "as_complex", "as_floats", "as_bools", "as_device", "as_layout",
                                     "as_memory_format", "collections.namedtuple", "cuda"},
                           .mutate = mutate,
                           .max_bytes = 16384});

}  // namespace
}  // namespace wick::fuzz
