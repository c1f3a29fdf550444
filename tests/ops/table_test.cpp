// Properties of every op in the table that takes only tensors and numbers, so a new row is tested with no new code.
#include <wick/ops/registry.h>

#include "support/testing.h"

namespace wick {
namespace {

using Arguments = std::vector<IValue>;
using MakeTensor = std::function<Tensor(std::string_view name)>;

// Nothing if the op needs an argument that cannot be guessed, or one that follows a default.
std::optional<Arguments> arguments_for(const Op& op, const MakeTensor& make_tensor) {
  Arguments arguments;
  for (const OpArgument& argument : op.arguments) {
    const std::string_view type = argument.type;
    if (argument.has_default && type != "Scalar?") {
      if (op.arguments.back().has_default) break;
      return std::nullopt;
    }
    if (type == "Tensor") {
      arguments.emplace_back(make_tensor(argument.name));
    } else if (argument.kind == ValueKind::scalar) {
      arguments.emplace_back(static_cast<int64_t>(arguments.size()) + 1);
    } else {
      return std::nullopt;
    }
  }
  return arguments;
}

// Undefined if the op refuses the arguments or gives something else.
Tensor first_result(const Op& op, const Arguments& arguments) {
  try {
    const std::vector<IValue> results = op.call(arguments);
    return !results.empty() && results[0].isTensor() ? results[0].toTensor() : Tensor();
  } catch (const Error& error) {
    EXPECT_TRUE(error.msg().starts_with(std::string(op.name) + ": ")) << error.msg();
    return {};
  }
}

Arguments map_tensors(Arguments arguments, const std::function<Tensor(const Tensor&)>& change) {
  for (IValue& argument : arguments) {
    if (argument.isTensor()) argument = change(argument.toTensor());
  }
  return arguments;
}

// The form of the op with that suffix to its name, whose arguments are those of `op` and then `extra` written ones.
const Op* sibling(const Op& op, std::string_view suffix, size_t extra) {
  const auto base = [](const Op& each) {
    return std::string(std::string_view(each.name).substr(0, std::string_view(each.name).find('.')));
  };
  const std::string wanted = base(op) + std::string(suffix);
  for (const Op& other : all_ops()) {
    if (other.arguments.size() != op.arguments.size() + extra || base(other) != wanted) continue;
    const auto same_type = [](const OpArgument& a, const OpArgument& b) { return std::string_view(a.type) == b.type; };
    if (std::equal(op.arguments.begin(), op.arguments.end(), other.arguments.begin(), same_type) &&
        (extra == 0 || other.arguments.back().is_written))
      return &other;
  }
  return nullptr;
}

// Calls check(op, arguments, result) for each pointwise op that accepts tensors of those sizes and that dtype.
void for_pointwise_ops(test::Dice& dice, IntArrayRef sizes, ScalarType dtype,
                       const std::function<void(const Op&, const Arguments&, const Tensor&)>& check) {
  const Tensor samples[] = {dice.tensor(sizes, dtype, -5, 5), dice.tensor(sizes, dtype, 1, 5),
                            dice.tensor(sizes, kBool)};
  for (const Op& op : all_ops()) {
    if (!op.is_pointwise || op.arguments.front().is_written || op.arguments.back().is_written) continue;
    const auto arguments = arguments_for(op, [&](std::string_view name) {
      return samples[name == "self" ? 0 : name == "condition" || name == "mask" ? 2 : 1];
    });
    const Tensor result = arguments ? first_result(op, *arguments) : Tensor();
    SCOPED_TRACE(str(op.name, " on ", dtype, sizes));
    if (result.defined()) check(op, *arguments, result);
  }
}

TEST(PointwiseOps, GiveTheSameForAnyStridesAndInEveryForm) {
  test::Dice dice(1);
  int checked = 0;
  for (const ScalarType dtype : test::kAllDtypes) {
    for_pointwise_ops(
        dice, dice.sizes(4, 150), dtype, [&](const Op& op, const Arguments& arguments, const Tensor& want) {
          const Arguments scrambled = map_tensors(arguments, [&](const Tensor& each) { return dice.scramble(each); });
          EXPECT_SAME(first_result(op, scrambled), want);
          if (const Op* out_form = sibling(op, "", 1)) {
            const Tensor out = dice.scramble(zeros_like(want));
            out_form->call(scrambled, {{"out", out}});
            EXPECT_SAME(out, want);
          }
          if (const Op* in_place = sibling(op, "_", 0); in_place != nullptr && want.dtype() == dtype) {
            in_place->call(scrambled);
            EXPECT_SAME(scrambled[0].toTensor(), want);
          }
          ++checked;
        });
  }
  EXPECT_GT(checked, 1000);
}

TEST(PointwiseOps, RoundAWiderResultOnceForSixteenBitInputs) {
  test::Dice dice(2);
  for (const ScalarType dtype : {kHalf, kBFloat16}) {
    for_pointwise_ops(dice, {45}, dtype, [&](const Op& op, const Arguments& arguments, const Tensor& got) {
      const auto through = [&](ScalarType wide) {
        const auto widen = [&](const Tensor& each) { return each.dtype() == dtype ? each.to(wide) : each; };
        return first_result(op, map_tensors(arguments, widen)).to(got.scalar_type());
      };
      EXPECT_TRUE(test::same(got, through(kFloat)) || test::same(got, through(kDouble)));
    });
  }
}

// The driver is the same for all formulas, so one is enough for the shapes that need tiles and threads.
TEST(PointwiseOps, BroadcastAndConvertAtAnySize) {
  test::Dice dice(3);
  for (int round = 0; round < 150; ++round) {
    const std::vector<int64_t> sizes = dice.sizes(4, 12000);
    const auto operand = [&](ScalarType dtype) {
      std::vector<int64_t> own(sizes.begin() + dice.between(0, 1) * dice.between(0, std::ssize(sizes)), sizes.end());
      for (int64_t& size : own) size = dice.between(0, 3) == 0 ? 1 : size;
      const Tensor values = dice.tensor(own, dtype, 0, 100);
      return dice.between(0, 1) == 0 ? values : dice.scramble(values);
    };
    const Tensor condition = operand(kBool), a = operand(dice.pick<ScalarType>({kFloat, kLong, kByte})),
                 b = operand(dice.pick<ScalarType>({kFloat, kHalf, kByte}));
    const Tensor got = where(condition, a, b);
    const std::vector<Tensor> full = broadcast_tensors({condition, a, b});
    std::vector<double> want = test::values(full[2]);
    const std::vector<double> chosen = test::values(full[0]), first = test::values(full[1]);
    for (size_t i = 0; i < want.size(); ++i) want[i] = chosen[i] != 0 ? first[i] : want[i];
    ASSERT_TRUE(test::same(got, tensor(want, result_type(a, b)).view(full[0].sizes()))) << round;
  }
}

TEST(AllOps, TakeTensorsWithNoElementsOrSayWhyNot) {
  int accepted = 0;
  for (const std::vector<int64_t>& sizes : {std::vector<int64_t>{0}, {0, 0}, {3, 0, 2}, {0, 2, 2, 2}}) {
    for (const Op& op : all_ops()) {
      const auto arguments = arguments_for(op, [&](std::string_view) { return from_blob(nullptr, sizes); });
      const Tensor result = arguments ? first_result(op, *arguments) : Tensor();
      accepted += result.defined() ? 1 : 0;
      if (result.defined() && op.is_pointwise && (*arguments)[0].isTensor()) {
        EXPECT_EQ(result.sizes(), sizes) << op.name;
      }
    }
  }
  EXPECT_GT(accepted, 1000);
}

TEST(AllOps, RefuseUndefinedTensors) {
  for (const Op& op : all_ops()) {
    bool takes_tensors = false;
    const auto arguments = arguments_for(op, [&](std::string_view) { return takes_tensors = true, Tensor(); });
    if (arguments && takes_tensors) {
      EXPECT_REFUSED(op.call(*arguments), op.name, "undefined");
    }
  }
}

TEST(Registry, FindsEveryOpByItsName) {
  for (const Op& op : all_ops()) EXPECT_EQ(find_op(std::string("aten::") + op.name), &op);
  EXPECT_EQ(find_op("add"), nullptr);
  EXPECT_STREQ(find_op("add.out")->schema,
               "add.out(Tensor self, Tensor other, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)");
}

TEST(Registry, MatchesArgumentsToTheSchema) {
  const Op& add = *find_op("add.Tensor");
  const Tensor x = ones(2);
  EXPECT_SAME(add.call({x, x}, {{"alpha", 2.5}})[0].toTensor(), full({2}, 3.5));
  EXPECT_SAME(find_op("ones")->call({IntArrayRef({2, 1})}, {{"dtype", kInt}})[0].toTensor(), ones({2, 1}, kInt));
  EXPECT_EQ(find_op("unbind.int")->call({x})[0].toTensorVector().size(), 2U);
  EXPECT_REFUSED(add.call({x}), "add.Tensor", "needs the argument 'other'");
  EXPECT_REFUSED(add.call({x, kInt}), "'other' must be Tensor, got ScalarType");
  EXPECT_REFUSED(add.call({x, x}, {{"beta", 1}}), "no argument 'beta'");
  EXPECT_REFUSED(add.call({x, x}, {{"self", x}}), "twice");
  EXPECT_REFUSED(find_op("select.int")->call({x, 0, 0.5}), "'index' must be int, got float");
}

}  // namespace
}  // namespace wick
