// Computing terms: at once, or later and several in one pass.
#include "ops/term.h"

#include <algorithm>

#include "cpu/chain.h"
#include "cpu/pointwise.h"
#include "ops/boundary.h"
#include "ops/recorded.h"
#include "ops/support.h"

namespace wick::terms {

// Work that has been put off. Without a formula, it is the widening of its one operand.
struct Pending {
  bool is_step() const { return formula != FormulaId::count && !value.defined(); }

  FormulaId formula;
  std::vector<Term> operands;
  DimVector sizes;
  ScalarType compute, dtype;
  Tensor value;  // Once it has been computed.
};

namespace {

// Smaller temporaries stay in the cache, and cost less than planning a chain does.
constexpr int64_t kLeastElements = 32768;

bool may_wait(const Tensor& tensor) { return tensor.is_cpu() && !ops::is_recorded(ops::traits_of(tensor)); }
bool is_condition(FormulaId formula, size_t position) {
  return info(formula).has(kTakesTruth) || (position == 0 && info(formula).has(kHasCondition));
}

}  // namespace

// Makes one chain of a pending formula and of those that feed it.
class ChainBuilder {
 public:
  explicit ChainBuilder(const Pending& last) : last_(last) {
    chain_.compute = last.compute;
    add_step(last);
  }

  bool fits() const { return chain_.steps.size() <= Chain::kMaxSteps && inputs_.size() < kMaxOperands; }

  Tensor run(ScalarType dtype) && {
    Array arrays[kMaxOperands];
    std::ranges::transform(inputs_, arrays + 1, ops::array_of);
    const DimVector order = memory_order(last_.sizes, {arrays + 1, inputs_.size()});
    Tensor result = ops::new_tensor(last_.sizes, strides_in_order(last_.sizes, order), dtype, kCPU);
    arrays[0] = ops::array_of(result);
    LoopPlan plan(last_.sizes, {arrays, inputs_.size() + 1});
    cpu::pointwise(cpu::ChainLoop(std::move(chain_)), plan);
    return result;
  }

 private:
  static Chain::Source source(Chain::Source::Kind kind, size_t index) { return {kind, static_cast<uint8_t>(index)}; }

  Chain::Source add_step(const Pending& pending) {
    if (const auto known = std::ranges::find(steps_, &pending); known != steps_.end())
      return source(Chain::Source::step, known - steps_.begin());
    Chain::Step step{pending.formula};
    for (const Term& operand : pending.operands)
      step.sources.push_back(add(operand, is_condition(pending.formula, step.sources.size()) ? kBool : chain_.compute));
    chain_.steps.push_back(std::move(step));
    steps_.push_back(&pending);
    return source(Chain::Source::step, steps_.size() - 1);
  }

  Chain::Source add(const Term& term, ScalarType read_as) {
    const Pending* pending = term.pending_.get();
    if (pending == nullptr && term.operand().is_value()) {
      chain_.numbers.push_back(term.operand().value().cast<double>());
      return source(Chain::Source::number, chain_.numbers.size() - 1);
    }
    // What is broadcast is computed first, once for each of its own elements.
    if (pending != nullptr && pending->is_step() && pending->compute == chain_.compute && pending->dtype == read_as &&
        IntArrayRef(pending->sizes) == last_.sizes) {
      return add_step(*pending);
    }
    const bool widens = pending != nullptr && pending->formula == FormulaId::count;
    const Tensor& input = widens ? pending->operands[0].tensor_ : term.operand().tensor();
    size_t index = 0;
    while (index < inputs_.size() && !(inputs_[index].is_same(input) && chain_.inputs[index] == read_as)) ++index;
    if (index == inputs_.size()) {
      inputs_.push_back(input);
      chain_.inputs.push_back(read_as);
    }
    return source(Chain::Source::input, index);
  }

  const Pending& last_;
  Chain chain_;
  std::vector<const Pending*> steps_;
  std::vector<Tensor> inputs_;
};

namespace {

Tensor computed(const Pending& pending, ScalarType dtype) {
  if (pending.formula == FormulaId::count) return pending.operands[0].to(dtype);
  if (ChainBuilder chain(pending); chain.fits()) return std::move(chain).run(dtype);
  std::vector<ops::Operand> operands;
  operands.reserve(pending.operands.size());
  for (const Term& term : pending.operands) operands.push_back(term.operand());
  return ops::pointwise(pending.formula, operands).to(dtype);
}

}  // namespace

Term::Term(const Tensor& tensor, ScalarType wider) {
  if (tensor.numel() >= kLeastElements && tensor.is_floating_point() && tensor.dtype() != wider && may_wait(tensor)) {
    pending_ = std::make_shared<Pending>(Pending{FormulaId::count, {tensor}, DimVector(tensor.sizes()), wider, wider});
  } else {
    tensor_ = tensor.to(wider);
  }
}

ScalarType Term::dtype() const { return pending_ ? pending_->dtype : operand().dtype(); }

const Tensor& Term::computed_now() const {
  if (!pending_->value.defined()) pending_->value = computed(*pending_, pending_->dtype);
  return pending_->value;
}

Tensor Term::to(ScalarType dtype) const {
  if (pending_ && !pending_->value.defined() && dtype != pending_->dtype) return computed(*pending_, dtype);
  return operand().tensor().to(dtype);
}

// Null unless the formula is one that a chain would compute just as `pointwise` does.
std::shared_ptr<Pending> Term::put_off(FormulaId formula, ArrayRef<const Term*> terms) {
  if (std::ranges::none_of(terms, [](const Term* term) {
        return term->pending_ || (term->tensor_.defined() && term->tensor_.numel() >= kLeastElements);
      })) {
    return nullptr;
  }
  Pending pending{formula, {}, {}, kBool};
  for (const Term* term : terms) {
    const bool chooses = is_condition(formula, pending.operands.size());
    if (term->tensor_.defined() && !may_wait(term->tensor_)) return nullptr;
    if (!term->pending_ && term->operand().is_value()) {
      const Scalar value = term->operand().value();
      if (chooses || value.isComplex() || !ops::is_normal_in_float(value.cast<double>())) return nullptr;
    } else {
      if (term->dtype() != kBool && (chooses || !isFloatingType(term->dtype()))) return nullptr;
      pending.compute = promoteTypes(pending.compute, term->dtype());
      broadcast_into(pending.sizes, term->pending_ ? IntArrayRef(term->pending_->sizes) : term->tensor_.sizes());
    }
    pending.operands.push_back(*term);
  }
  if (!info(formula).computes_in(pending.compute) || checked_numel(pending.sizes) == 0) return nullptr;
  pending.dtype = info(formula).gives(pending.compute);
  // Logic joins the chain that feeds it.
  if (info(formula).has(kTakesTruth) && terms[0]->pending_) pending.compute = terms[0]->pending_->compute;
  if (!isFloatingType(pending.compute)) return nullptr;
  return std::make_shared<Pending>(std::move(pending));
}

Term run(FormulaId formula, ArrayRef<const Term*> terms) {
  Term result;
  if ((result.pending_ = Term::put_off(formula, terms))) return result;
  const size_t count = terms.size();
  ops::Operand operands[] = {terms[0]->operand(), terms[1 % count]->operand(), terms[2 % count]->operand()};
  if (!std::ranges::all_of(terms, &Term::is_constant)) return ops::pointwise(formula, {operands, count});
  // Numbers alone would be computed in the default dtype.
  const Tensor first = scalar_tensor(terms[0]->constant_, promoteTypes(terms[0]->dtype(), kDouble));
  operands[0] = first;
  return ops::pointwise(formula, {operands, count}).item();
}

Term operator&(const Term& a, const Term& b) {
  if (a.is_constant() && b.dtype() == kBool) return a.operand().scalar().toBool() ? b : a;
  return run(FormulaId::LogicalAnd, {&a, &b});
}

Term where(const Term& condition, const Term& a, const Term& b) {
  if (condition.is_constant()) return condition.operand().scalar().toBool() ? a : b;
  return run(FormulaId::Where, {&condition, &a, &b});
}

Term at_least(const Term& x, double least) {
  if (!x.is_pending()) return x.tensor().clamp_min(least);
  const Term bound = least;
  return run(FormulaId::Maximum, {&x, &bound});
}

Term pow(const Term& base, const Term& exponent) {
  if (exponent.is_constant() && !base.is_constant()) return ops::pow(base.operand(), exponent.operand(), {});
  return run(FormulaId::Pow, {&base, &exponent});
}

Term real(const Term& x) {
  if (x.is_constant()) return x.operand().scalar().cast<double>();
  return holds_complex(x) ? Term(wick::real(x.tensor())) : x;
}

}  // namespace wick::terms
