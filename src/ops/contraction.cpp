// Sums of products over labelled dimensions: einsum, tensordot and bilinear. Each step is one batched matrix product.
#include <algorithm>
#include <map>
#include <vector>

#include "ops/linalg.h"

namespace wick::ops {

using namespace linalg;

namespace {

using Labels = DimVector;

int64_t position_of(const Labels& labels, int64_t label) {
  return std::find(labels.begin(), labels.end(), label) - labels.begin();
}
bool has(const Labels& labels, int64_t label) { return position_of(labels, label) < std::ssize(labels); }

// A tensor with a label on each dimension.
struct Term {
  Tensor tensor;
  Labels labels;

  // A label that it lacks has size 1.
  int64_t size(int64_t label) const { return has(labels, label) ? tensor.size(position_of(labels, label)) : 1; }
  DimVector sizes(const Labels& wanted) const {
    DimVector found;
    for (const int64_t label : wanted) found.push_back(size(label));
    return found;
  }

  // The tensor with its dimensions in this order, which names them all.
  Tensor arranged(const Labels& order) const {
    DimVector dims;
    for (const int64_t label : order) {
      if (has(labels, label)) dims.push_back(position_of(labels, label));
    }
    return tensor.permute(dims);
  }

  Tensor as_matrices(const Labels& batch, const Labels& rows, const Labels& columns) const {
    return arranged(joined(joined(batch, rows), columns))
        .reshape({multiply_integers(sizes(batch)), multiply_integers(sizes(rows)), multiply_integers(sizes(columns))});
  }

  // Takes the diagonal for each label that repeats, and drops the dimensions of size 1, which broadcast.
  void simplify() {
    for (int64_t d = std::ssize(labels) - 1; d >= 0; --d) {
      const int64_t first = position_of(labels, labels[d]);
      if (first != d) {
        WICK_CHECK(tensor.size(first) == tensor.size(d), "dimensions ", first, " and ", d, " of sizes ", tensor.sizes(),
                   " have the same subscript but differ");
        tensor = tensor.diagonal(0, first, d).movedim(-1, first);
      } else if (tensor.size(d) == 1) {
        tensor = tensor.squeeze(d);
      } else {
        continue;
      }
      labels.erase(labels.begin() + d);
    }
  }

  void sum_all_but(const Labels& kept) {
    DimVector summed;
    Labels rest;
    for (int64_t d = 0; d < std::ssize(labels); ++d)
      has(kept, labels[d]) ? rest.push_back(labels[d]) : summed.push_back(d);
    if (!summed.empty()) *this = {tensor.sum(summed), rest};
  }
};

// The product of two terms, summed over every label that is not kept.
Term contract(Term a, Term b, const Labels& kept) {
  a.sum_all_but(joined(kept, b.labels));
  b.sum_all_but(joined(kept, a.labels));
  // A sum of integers is Long.
  const ScalarType dtype = promoteTypes(a.tensor.scalar_type(), b.tensor.scalar_type());
  for (Term* term : {&a, &b}) term->tensor = term->tensor.to(dtype);
  Labels batch, rows, inner, columns;
  for (const int64_t label : a.labels)
    (!has(b.labels, label) ? rows : has(kept, label) ? batch : inner).push_back(label);
  for (const int64_t label : b.labels) {
    if (!has(a.labels, label)) columns.push_back(label);
  }
  const Labels labels = joined(joined(batch, rows), columns);
  if (inner.empty()) {
    return {a.arranged(labels).view(a.sizes(labels)) * b.arranged(labels).view(b.sizes(labels)), labels};
  }
  const Tensor product = a.as_matrices(batch, rows, inner).bmm(b.as_matrices(batch, inner, columns));
  return {product.view(joined(a.sizes(joined(batch, rows)), b.sizes(columns))), labels};
}

// The labels that are still needed once terms i and j have been multiplied.
Labels needed_after(const std::vector<Term>& terms, size_t i, size_t j, Labels output) {
  for (size_t k = 0; k < terms.size(); ++k) {
    if (k != i && k != j) output.append(terms[k].labels.begin(), terms[k].labels.end());
  }
  return output;
}

// The two terms whose product frees the most memory. Of very many, only the first are tried, which bounds the search.
std::pair<size_t, size_t> best_pair(const std::vector<Term>& terms, const Labels& output) {
  constexpr size_t kMaxTried = 64;
  std::pair<size_t, size_t> best(0, 1);
  if (terms.size() == 2) return best;
  std::map<int64_t, int64_t> uses;
  for (const int64_t label : output) ++uses[label];
  for (const Term& term : terms) {
    for (const int64_t label : term.labels) ++uses[label];
  }
  std::optional<double> least_growth;
  for (size_t j = 1; j < std::min(terms.size(), kMaxTried); ++j) {
    for (size_t i = 0; i < j; ++i) {
      const Term &a = terms[i], &b = terms[j];
      const auto is_kept = [&](int64_t label) { return uses[label] > has(a.labels, label) + has(b.labels, label); };
      double numel = 1;
      for (const int64_t label : a.labels) numel *= is_kept(label) ? static_cast<double>(a.size(label)) : 1;
      for (const int64_t label : b.labels) {
        numel *= is_kept(label) && !has(a.labels, label) ? static_cast<double>(b.size(label)) : 1;
      }
      const double growth = numel - static_cast<double>(a.tensor.numel()) - static_cast<double>(b.tensor.numel());
      if (least_growth && *least_growth <= growth) continue;
      least_growth = growth;
      best = {i, j};
    }
  }
  return best;
}

// A path lists the pairs to multiply, by their positions. Each product goes to the end of the list.
Tensor contract_all(std::vector<Term> terms, const Labels& output, OptionalIntArrayRef path) {
  WICK_CHECK(!path || path->size() == 2 * (terms.size() - 1), "a path for ", terms.size(), " operands needs ",
             2 * (terms.size() - 1), " numbers, got ", *path);
  for (Term& term : terms) term.simplify();
  for (size_t step = 0; terms.size() > 1; step += 2) {
    auto [i, j] = path ? std::pair<size_t, size_t>((*path)[step], (*path)[step + 1]) : best_pair(terms, output);
    if (i > j) std::swap(i, j);
    WICK_CHECK(i != j && j < terms.size(), "step ", step / 2, " of the path does not name two of ", terms.size(),
               " operands");
    terms.push_back(contract(terms[i], terms[j], needed_after(terms, i, j, output)));
    terms.erase(terms.begin() + static_cast<int64_t>(j));
    terms.erase(terms.begin() + static_cast<int64_t>(i));
  }
  Term& last = terms.front();
  last.sum_all_but(output);
  return last.arranged(output).view(last.sizes(output));
}

// A letter's label is its code. The dimensions under an ellipsis count up to -1, so that they broadcast.
constexpr int64_t kEllipsis = 0;

Labels parse_subscripts(std::string_view text) {
  Labels labels;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '.') {
      WICK_CHECK(text.substr(i, 3) == "..." && !has(labels, kEllipsis), "the subscripts '", text,
                 "' have a '.' that is not part of their one ellipsis");
      labels.push_back(kEllipsis);
      i += 2;
    } else if (c != ' ') {
      WICK_CHECK((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'), "subscripts must be letters, got '", text, "'");
      labels.push_back(c);
    }
  }
  return labels;
}

Labels with_ellipsis_of(int64_t dims, const Labels& subscripts) {
  Labels labels;
  for (const int64_t label : subscripts) {
    if (label != kEllipsis) labels.push_back(label);
    for (int64_t d = -dims; label == kEllipsis && d < 0; ++d) labels.push_back(d);
  }
  return labels;
}

std::vector<Term> parse_inputs(std::string_view text, TensorList tensors) {
  const auto count = static_cast<size_t>(std::count(text.begin(), text.end(), ',') + 1);
  WICK_CHECK(count == tensors.size(), "the equation names ", count, " operands, but ", tensors.size(), " were given");
  std::vector<Term> terms;
  terms.reserve(count + 1);
  for (const Tensor& tensor : tensors) {
    const std::string_view own = text.substr(0, text.find(','));
    text.remove_prefix(std::min(own.size() + 1, text.size()));
    const Labels subscripts = parse_subscripts(own);
    const Labels labels = with_ellipsis_of(tensor.dim() - std::ssize(subscripts) + 1, subscripts);
    WICK_CHECK(std::ssize(labels) == tensor.dim(), "the subscripts '", own, "' do not suit operand ", terms.size(),
               ", of sizes ", tensor.sizes());
    terms.push_back({tensor, labels});
  }
  return terms;
}

// With no subscripts given, the output has the ellipsis, then each letter that appears once, in order.
Labels parse_output(std::optional<std::string_view> text, const Labels& inputs) {
  int64_t ellipsis_dims = 0;
  for (const int64_t label : inputs) ellipsis_dims = std::max(ellipsis_dims, -label);
  Labels subscripts = parse_subscripts(text.value_or("..."));
  for (size_t i = 0; !text && i < inputs.size(); ++i) {
    if (inputs[i] > 0 && std::count(inputs.begin(), inputs.end(), inputs[i]) == 1) {
      subscripts.insert(std::lower_bound(subscripts.begin(), subscripts.end(), inputs[i]), inputs[i]);
    }
  }
  for (const int64_t label : subscripts) {
    WICK_CHECK(label == kEllipsis || has(inputs, label), "the output's subscript '", static_cast<char>(label),
               "' is in no operand");
    WICK_CHECK(std::count(subscripts.begin(), subscripts.end(), label) == 1, "the output repeats the subscript '",
               static_cast<char>(label), "'");
  }
  return with_ellipsis_of(ellipsis_dims, subscripts);
}

}  // namespace

Tensor einsum(std::string_view equation, TensorList tensors, OptionalIntArrayRef path) {
  const size_t arrow = equation.find("->");
  std::vector<Term> terms = parse_inputs(equation.substr(0, arrow), tensors);
  Labels labels;
  DimVector sizes;
  for (const Term& term : terms) {
    labels = joined(labels, term.labels);
    sizes = joined(sizes, term.tensor.sizes());
  }
  for (size_t i = 0; i < labels.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      WICK_CHECK(labels[i] != labels[j] || sizes[i] == sizes[j] || sizes[i] == 1 || sizes[j] == 1, "the subscript '",
                 labels[i] > 0 ? str(static_cast<char>(labels[i])) : "...", "' stands for sizes ", sizes[j], " and ",
                 sizes[i], ", which do not broadcast");
    }
  }
  const Labels output =
      parse_output(arrow == std::string_view::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), labels);

  ScalarType dtype = tensors[0].scalar_type();
  for (const Tensor& tensor : tensors) dtype = promoteTypes(dtype, tensor.scalar_type());
  // A lone operand is summed as by `sum`, even over a size of 1.
  const bool sums = std::any_of(labels.begin(), labels.end(), [&](int64_t label) { return !has(output, label); });
  if (sums && tensors.size() == 1 && isIntegralType(dtype, true)) dtype = kLong;
  const ScalarType working = tensors.size() > 2 ? toOpMathType(dtype) : dtype;
  for (Term& term : terms) term.tensor = term.tensor.to(working);
  const Tensor result = contract_all(std::move(terms), output, path);
  return working == dtype ? result : result.to(dtype);
}

Tensor tensordot(const Tensor& self, const Tensor& other, IntArrayRef dims_self, IntArrayRef dims_other) {
  check_same_dtype(self, other);
  WICK_CHECK(dims_self.size() == dims_other.size(), "cannot pair dimensions ", dims_self, " with ", dims_other);
  const DimSet paired_self = dim_set(dims_self, self.dim()), paired_other = dim_set(dims_other, other.dim());
  Term a{self, {}}, b{other, {}};
  Labels output;
  for (int64_t d = 0; d < self.dim(); ++d) {
    a.labels.push_back(d);
    if (!contains(paired_self, d)) output.push_back(d);
  }
  for (int64_t d = 0; d < other.dim(); ++d) {
    b.labels.push_back(kMaxDim + d);
    if (!contains(paired_other, d)) output.push_back(kMaxDim + d);
  }
  for (size_t i = 0; i < dims_self.size(); ++i) {
    const int64_t first = self.size(dims_self[i]), second = other.size(dims_other[i]);
    WICK_CHECK(first == second || first == 1 || second == 1, "cannot contract dimension ", dims_self[i], " of sizes ",
               self.sizes(), " with dimension ", dims_other[i], " of sizes ", other.sizes());
    b.labels[wrap_dim(dims_other[i], other.dim())] = wrap_dim(dims_self[i], self.dim());
  }
  return contract_all({a, b}, output, std::nullopt).to(self.scalar_type());
}

Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight, OptionalTensor bias) {
  WICK_CHECK(weight.dim() == 3 && input1.dim() > 0 && input1.size(-1) == weight.size(1), "cannot multiply sizes ",
             input1.sizes(), " by a weight of sizes ", weight.sizes());
  const IntArrayRef batch = input1.sizes().slice(0, input1.dim() - 1);
  const int64_t rows = multiply_integers(batch), outputs = weight.size(0), width = weight.size(2);
  WICK_CHECK(input2.sizes() == IntArrayRef(joined(batch, width)), "the second input must have sizes ",
             joined(batch, width), ", got ", input2.sizes());
  WICK_CHECK(!bias || bias->sizes() == IntArrayRef(outputs), "the bias must have sizes [", outputs, "], got ",
             bias->sizes());
  check_same_dtype(input1, weight);
  check_same_dtype(input2, weight);
  const Tensor left = wide(input1).reshape({rows, weight.size(1)}), right = wide(input2).reshape({rows, width, 1});
  const Tensor weights = wide(weight).transpose(0, 1).flatten(1), result = left.new_empty({rows, outputs, 1});

  // A few rows at a time, as each has an intermediate of outputs x width.
  constexpr int64_t kIntermediateElements = 1 << 20, kLeastRows = 64;
  const int64_t step = std::max(kIntermediateElements / (weights.size(1) + 1), kLeastRows);
  for (int64_t row = 0; row == 0 || row < rows; row += step) {
    const int64_t count = std::min(step, rows - row);
    const Tensor halfway = left.narrow(0, row, count).mm(weights).view({count, outputs, width});
    result.narrow(0, row, count).copy_(halfway.bmm(right.narrow(0, row, count)));
  }
  if (bias) result.add_(bias->unsqueeze(1));
  return result.view(joined(batch, outputs)).to(weight.scalar_type());
}

}  // namespace wick::ops
