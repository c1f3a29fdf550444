// The one rule of all pointwise ops, which takes its gradients from the formulas.
#include <bit>

#include "autograd/history.h"
#include "autograd/rule.h"
#include "ops/term.h"
#include "ops/wrapped_number.h"

namespace wick::terms {

#include "pointwise/describing.inc"

template <>
Term infinity<Term>() {
  return std::numeric_limits<double>::infinity();
}

}  // namespace wick::terms

namespace wick::autodiff {
namespace {

using terms::Term;

constexpr size_t kMostOperands = 5;
constexpr uint8_t kResult = kMostOperands;

// One gradient function of one formula.
struct Derivative {
  FormulaId formula, fused;
  uint8_t input, count;
  uint8_t sources[kMostOperands];  // Positions of operands, or kResult.
  const char* label;
  Term (*run)(Term* arguments);
};

template <size_t... kPlaces, class Function>
Term spread(Term* arguments, Function function, std::index_sequence<kPlaces...>) {
  return function(std::move(arguments[0]), std::move(arguments[kPlaces + 1])...);
}

constexpr uint8_t count_of(std::initializer_list<uint8_t> sources) { return static_cast<uint8_t>(sources.size()); }

constexpr Derivative kDerivatives[] = {
#define WICK_GRADIENT(formula, function, input, fused, ...)                                                         \
  {FormulaId::formula,                                                                                              \
   FormulaId::fused,                                                                                                \
   input,                                                                                                           \
   count_of({__VA_ARGS__}),                                                                                         \
   {__VA_ARGS__},                                                                                                   \
   #formula "Backward0",                                                                                            \
   [](Term* arguments) {                                                                                            \
     return spread(arguments, terms::formula::function<Term>, std::make_index_sequence<count_of({__VA_ARGS__})>()); \
   }},
#include "pointwise/all_gradients.inc"
#undef WICK_GRADIENT
};

constexpr auto kDerivativesOf = [] {
  std::array<ArrayRef<Derivative>, static_cast<size_t>(FormulaId::count)> lists{};
  for (const Derivative& derivative : kDerivatives) {
    ArrayRef<Derivative>& list = lists[static_cast<size_t>(derivative.formula)];
    list = {list.empty() ? &derivative : list.data(), list.size() + 1};
  }
  return lists;
}();

// What a step keeps of an operand or the result.
struct Kept {
  Saved tensor;
  Scalar constant;
};

// What a step keeps, by source.
struct Sources {
  const Kept& operator[](size_t source) const { return kept[places[source]]; }

  const Kept* kept;
  const uint8_t* places;
};

// A fused loop serves real gradients that need no history of their own. Undefined for the others.
Tensor try_fused(const Derivative& derivative, const Tensor& grad, Sources sources, bool is_last) {
  if (derivative.fused == FormulaId::count || recording.enabled || grad.is_complex()) return {};
  ops::Operand operands[] = {grad, grad, grad, grad, grad};
  for (size_t k = 0; k < derivative.count; ++k) {
    const Kept& source = sources[derivative.sources[k]];
    operands[k + 1] = source.tensor ? ops::Operand(source.tensor.elements()) : ops::Operand(source.constant);
    if (isComplexType(operands[k + 1].dtype())) return {};
  }
  const ArrayRef<ops::Operand> all(operands, derivative.count + 1U);
  if (!is_last || !is_disposable(grad)) return ops::pointwise(derivative.fused, all);
  ops::pointwise(derivative.fused, all, ops::Into::in_place(grad));
  return grad;
}

Tensor run_on_terms(const Derivative& derivative, const Tensor& grad, Sources sources, const Gradients& to) {
  Term arguments[kMostOperands];
  // Written in place, a real result is held in a complex tensor.
  arguments[0] = grad.is_complex() && info(derivative.formula).has(kGivesReal) ? wick::real(grad) : grad;
  for (size_t k = 0; k < derivative.count; ++k) {
    const Kept& source = sources[derivative.sources[k]];
    Term& term = arguments[k + 1];
    if (!source.tensor) {
      term = conj(Term(source.constant));
    } else if (const Tensor saved = *source.tensor;
               derivative.sources[k] == 0 && info(derivative.formula).has(kHasCondition)) {
      term = saved;
    } else {
      term = Term(saved.is_complex() ? saved.conj_physical() : saved,
                  promoteTypes(toOpMathType(grad.scalar_type()), saved.scalar_type()));
    }
  }
  const Term result = derivative.run(arguments);
  // PyTorch gives this zero no memory either, so no program writes to it.
  if (result.is_constant() && derivative.formula == FormulaId::Sgn) return grad.new_zeros({}).expand(grad.sizes());
  if (result.is_constant()) return full(grad.sizes(), result.operand().scalar(), grad.options());
  // One that is still to be summed keeps its precision.
  const bool is_final = result.is_pending() && to.sizes(derivative.input) == grad.sizes();
  return is_final ? result.to(to.options(derivative.input).dtype()) : result.tensor();
}

void differentiate(ArrayRef<Derivative> derivatives, const Tensor& grad, Sources sources, Gradients& to) {
  const Derivative* last = nullptr;
  for (const Derivative& derivative : derivatives) last = to.needs(derivative.input) ? &derivative : last;
  for (const Derivative& derivative : derivatives) {
    if (!to.needs(derivative.input)) continue;
    Tensor& answer = to[derivative.input] = try_fused(derivative, grad, sources, &derivative == last);
    if (!answer.defined()) answer = run_on_terms(derivative, grad, sources, to);
  }
}

template <size_t kKept>
struct FormulaStep {
  void operator()(const Tensor& grad, Gradients& to) const {
    differentiate(derivatives, grad, {kept.data(), places.data()}, to);
  }

  ArrayRef<Derivative> derivatives;
  std::array<uint8_t, kMostOperands + 1> places{};
  std::array<Kept, kKept> kept;
};

// `sources` has a bit for each one that a needed gradient names.
template <size_t kKept>
Tensor record(Recorder& op, FormulaId formula, ArrayRef<Derivative> derivatives, unsigned sources,
              ArrayRef<ops::Operand> operands, ops::Into into) {
  FormulaStep<kKept> step{derivatives, {}, {}};
  uint8_t count = 0;
  for (size_t k = 0; k < operands.size(); ++k) {
    if (((sources >> k) & 1) == 0) continue;
    Kept& kept = step.kept[step.places[k] = count++];
    if (operands[k].is_tensor() && !ops::is_wrapped_number(operands[k].tensor())) {
      kept.tensor = op.save(operands[k].tensor());
    } else {
      kept.constant = operands[k].value();
    }
  }
  Tensor result = ops::pointwise(formula, operands, into);
  if (into.target == nullptr && !op.set_results(result)) return result;
  if (((sources >> kResult) & 1) != 0)
    step.kept[step.places[kResult] = count].tensor = op.save_result(0, into.target != nullptr ? 1 : 0);
  op.record(std::move(step));
  return result;
}

}  // namespace
}  // namespace wick::autodiff

wick::Tensor wick::ops::record_pointwise(FormulaId formula, FormulaId gradient, ArrayRef<Operand> operands, Into into) {
  using autodiff::Derivative;
  const FormulaInfo& about = info(formula);
  const ArrayRef<Derivative> derivatives = autodiff::kDerivativesOf[static_cast<size_t>(gradient)];
  SmallVector<const Tensor*, autodiff::kMostOperands> inputs;
  for (int k = 0; k < about.inputs; ++k) inputs.push_back(operands[k].is_tensor() ? &operands[k].tensor() : nullptr);
  autodiff::Recorder op(derivatives.empty() ? about.name : derivatives[0].label, Tensors(inputs.data(), inputs.size()));

  const bool gives_truth = about.has(kGivesBool) || about.has(kTakesTruth);
  if (into.may_resize && !recording.composing && !gives_truth && (op.needs_any() || into.target->requires_grad()))
    refuse_out();
  if (gives_truth) {
    const bool records = into.target != nullptr && into.target->requires_grad() && op.set_target(*into.target);
    Tensor result = pointwise(formula, operands, into);
    if (records) op.record({});
    return result;
  }
  if (into.target != nullptr ? !op.set_target(*into.target) : !op.needs_any())
    return pointwise(formula, operands, into);

  unsigned sources = 0;
  for (const Derivative& derivative : derivatives) {
    for (size_t k = 0; k < derivative.count && op.needs(derivative.input); ++k) sources |= 1U << derivative.sources[k];
  }
  return std::popcount(sources) <= 2
             ? autodiff::record<2>(op, formula, derivatives, sources, operands, into)
             : autodiff::record<autodiff::kMostOperands>(op, formula, derivatives, sources, operands, into);
}
