// Recurrent layers, and packing sequences. A padded batch is run as a packed one whose steps are all of one size.
#include "ops/recurrent.h"

#include <wick/ops/creation.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/boundary.h"
#include "ops/recorded.h"
#include "ops/support.h"

namespace wick::ops {
namespace {

using cpu::CellKind;
using TensorVector = std::vector<Tensor>;

float* floats(const Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<float>() : nullptr; }

void check_sizes(const char* name, const Tensor& tensor, IntArrayRef sizes) {
  WICK_CHECK(tensor.sizes() == sizes, name, " must have sizes ", sizes, ", got ", tensor.sizes());
}

void check_batch_sizes(IntArrayRef batch_sizes, int64_t rows) {
  int64_t left = rows;
  for (size_t t = 0; t < batch_sizes.size(); left -= batch_sizes[t++]) {
    WICK_CHECK(batch_sizes[t] >= 0 && batch_sizes[t] <= left && (t == 0 || batch_sizes[t] <= batch_sizes[t - 1]),
               "batch_sizes must never rise, and must add up to the ", rows, " rows of the data; step ", t, " has ",
               batch_sizes[t]);
  }
  WICK_CHECK(!batch_sizes.empty(), "needs a sequence of at least one step");
  WICK_CHECK(left == 0, "batch_sizes add up to ", rows - left, ", but the data has ", rows, " rows");
}

std::vector<int64_t> numbers_in(const char* name, const Tensor& vector) {
  WICK_CHECK(vector.dim() == 1 && vector.scalar_type() == kLong, name, " must be a vector of int64, got ",
             vector.toString(), " of sizes ", vector.sizes());
  const Tensor host = vector.cpu().contiguous();
  return IntArrayRef(host.data_ptr<int64_t>(), static_cast<size_t>(host.numel())).vec();
}

// The new states, from the input's and the hidden state's shares of the gates.
TensorVector composed_step(CellKind kind, const Tensor& from_input, const Tensor& from_hidden, TensorList states) {
  if (kind == CellKind::gru) {
    const TensorVector x = from_input.chunk(3, 1), h = from_hidden.chunk(3, 1);
    const Tensor candidate = x[2].addcmul((x[0] + h[0]).sigmoid(), h[2]).tanh();
    return {candidate.addcmul(states[0] - candidate, (x[1] + h[1]).sigmoid())};
  }
  const Tensor sums = from_input + from_hidden;
  if (kind != CellKind::lstm) return {kind == CellKind::tanh ? sums.tanh() : sums.relu()};
  const TensorVector gates = sums.chunk(4, 1);
  const Tensor cell = (gates[1].sigmoid() * states[1]).addcmul(gates[0].sigmoid(), gates[2].tanh());
  return {gates[3].sigmoid() * cell.tanh(), cell};
}

// On the CPU, 16-bit floats are widened once and their results rounded once.
TensorVector run_layer(CellKind kind, const Tensor& input, TensorVector states, TensorVector params, bool has_biases,
                       IntArrayRef batch_sizes, bool reverse) {
  const ScalarType dtype = input.scalar_type(), computed = input.is_cpu() ? toOpMathType(dtype) : dtype;
  const auto convert = [](TensorVector& tensors, ScalarType from, ScalarType to) {
    for (Tensor& tensor : tensors) {
      WICK_CHECK_WITH(TypeError, tensor.scalar_type() == from, "the input is ", from, ", but a state or a weight is ",
                      tensor.scalar_type());
      if (from != to) tensor = tensor.to(to);
    }
  };
  convert(states, dtype, computed);
  convert(params, dtype, computed);
  const Tensor wide = input.to(computed);
  const RecurrentLayer layer(wide, states, params, has_biases, batch_sizes, kind, reverse);
  const bool records = is_recorded(traits_of(wide) | traits_of(TensorList(states)) | traits_of(TensorList(params)));
  TensorVector results = !layer.is_fusable() ? layer.composed() : records ? layer.recorded() : layer.fused(nullptr);
  convert(results, computed, dtype);
  return results;
}

struct Stack {
  CellKind kind;
  TensorList hx, params;
  bool has_biases;
  int64_t layers;
  double dropout;
  bool train, bidirectional;

  TensorVector run(Tensor input, IntArrayRef batch_sizes) const {
    const int64_t directions = bidirectional ? 2 : 1, count = checked_mul(layers, directions);
    WICK_CHECK(layers > 0 && layers <= std::ssize(params) && std::ssize(params) % count == 0, params.size(),
               " parameters do not fit ", layers, " layers in ", directions, " directions");
    for (const Tensor& state : hx)
      WICK_CHECK(state.dim() == 3 && state.size(0) == count, "a state must have sizes [", count,
                 ", batch, features], got ", state.sizes());
    const size_t each = params.size() / count;
    std::vector<TensorVector> last_states(hx.size());
    for (int64_t layer = 0; layer < layers; ++layer) {
      if (layer > 0) input = wick::dropout(input, dropout, train);
      TensorVector outputs;
      for (int64_t i = layer * directions; i < (layer + 1) * directions; ++i) {
        TensorVector states;
        for (const Tensor& state : hx) states.push_back(state[i]);
        const TensorVector results = run_layer(kind, input, states, params.slice(i * each, each).vec(), has_biases,
                                               batch_sizes, i % directions == 1);
        outputs.push_back(results[0]);
        for (size_t s = 0; s < hx.size(); ++s) last_states[s].push_back(results[1 + s]);
      }
      input = bidirectional ? wick::cat(outputs, 1) : outputs[0];
    }
    TensorVector results{input};
    for (const TensorVector& states : last_states) results.push_back(wick::stack(states));
    return results;
  }

  TensorVector packed(const Tensor& data, const Tensor& batch_sizes) const {
    return run(data, numbers_in("batch_sizes", batch_sizes));
  }

  TensorVector padded(const Tensor& input, bool batch_first) const {
    WICK_CHECK(input.dim() == 3, "needs an input of 3 dimensions, got sizes ", input.sizes());
    const Tensor by_step = batch_first ? input.transpose(0, 1) : input;
    TensorVector results = run(by_step.flatten(0, 1), std::vector<int64_t>(by_step.size(0), by_step.size(1)));
    results[0] = results[0].unflatten(0, by_step.sizes().slice(0, 2));
    if (batch_first) results[0] = results[0].transpose(0, 1);
    return results;
  }
};

TensorVector run_cell(CellKind kind, const Tensor& input, TensorList hx, const Tensor& w_ih, const Tensor& w_hh,
                      OptionalTensor b_ih, OptionalTensor b_hh) {
  WICK_CHECK(input.dim() == 2, "needs an input of sizes [batch, features], got ", input.sizes());
  TensorVector params{w_ih, w_hh};
  if (b_ih || b_hh)
    params.insert(params.end(), {b_ih ? *b_ih : wick::zeros_like(*b_hh), b_hh ? *b_hh : wick::zeros_like(*b_ih)});
  return run_layer(kind, input, hx.vec(), params, b_ih || b_hh, input.size(0), false);
}

std::tuple<Tensor, Tensor> two(const TensorVector& results) { return {results[0], results[1]}; }
std::tuple<Tensor, Tensor, Tensor> three(const TensorVector& results) { return {results[0], results[1], results[2]}; }

Tensor positions_on(const Tensor& like, const std::vector<int64_t>& positions) {
  return wick::tensor(positions, TensorOptions(kLong).device(like.device()));
}

// A grid of `outer` by `inner` rows that holds these rows at these positions, and the padding elsewhere.
Tensor spread(const Tensor& rows, const std::vector<int64_t>& positions, int64_t outer, int64_t inner,
              const Scalar& padding) {
  DimVector sizes(rows.sizes());
  sizes[0] = inner;
  sizes.insert(sizes.begin(), outer);
  return rows.new_full(sizes, padding).flatten(0, 1).index_copy_(0, positions_on(rows, positions), rows).view(sizes);
}

}  // namespace

RecurrentLayer::RecurrentLayer(const Tensor& input, TensorList states, TensorList params, bool has_biases,
                               IntArrayRef batch_sizes, CellKind kind, bool reverse)
    : input_(input),
      states_(states),
      params_(params),
      has_biases_(has_biases),
      batch_sizes_(batch_sizes),
      kind_(kind),
      reverse_(reverse) {
  const bool is_lstm = kind_ == CellKind::lstm;
  WICK_CHECK(states.size() == (is_lstm ? 2U : 1U), "needs ", is_lstm ? "a hidden and a cell state" : "one state",
             ", got ", states.size());
  WICK_CHECK(params.size() == (has_biases ? 4U : 2U) + (is_lstm && projects()), "a layer cannot have ", params.size(),
             " parameters when has_biases is ", has_biases);
  WICK_CHECK(input.dim() == 2 && params[0].dim() == 2 && params[1].dim() == 2,
             "the packed input and the weights must be matrices, got sizes ", input.sizes(), ", ", params[0].sizes(),
             " and ", params[1].sizes());
  check_batch_sizes(batch_sizes, input.size(0));
  const int64_t width = params[1].size(0) / cpu::gate_count(kind_), gates = width * cpu::gate_count(kind_),
                outputs = projects() ? params[1].size(1) : width;
  WICK_CHECK(input.size(1) == params[0].size(1), "the input has ", input.size(1), " features, but the layer takes ",
             params[0].size(1));
  check_sizes("weight_ih", params[0], {gates, input.size(1)});
  check_sizes("weight_hh", params[1], {gates, outputs});
  for (size_t i = 0; has_biases && i < 2; ++i) check_sizes("a bias", *bias(i), gates);
  if (projects()) check_sizes("weight_hr", params.back(), {outputs, width});
  check_sizes("a layer's hidden state", states[0], {batch_sizes[0], outputs});
  if (is_lstm) check_sizes("a layer's cell state", states[1], {batch_sizes[0], width});
}

TensorVector RecurrentLayer::composed() const {
  const TensorVector shares = wick::linear(input_, params_[0], bias(0)).split_with_sizes(batch_sizes_);
  TensorVector outputs(shares.size()), states = states_.vec();
  for (size_t i = 0; i < shares.size(); ++i) {
    const size_t t = reverse_ ? shares.size() - 1 - i : i;
    const int64_t count = batch_sizes_[t];
    const bool has_all = count == batch_sizes_[0];
    TensorVector active;
    for (const Tensor& state : states) active.push_back(has_all ? state : state.slice(0, 0, count));
    active = composed_step(kind_, shares[t], wick::linear(active[0], params_[1], bias(1)), active);
    if (projects()) active[0] = wick::linear(active[0], params_.back());
    outputs[t] = active[0];
    for (size_t s = 0; s < states.size(); ++s)
      states[s] = has_all ? active[s] : wick::cat({active[s], states[s].slice(0, count)});
  }
  states.insert(states.begin(), wick::cat(outputs));
  return states;
}

bool RecurrentLayer::is_fusable() const {
  const auto suits = [](const Tensor& tensor) {
    return tensor.is_cpu() && tensor.scalar_type() == kFloat && !tensor.is_mkldnn();
  };
  return suits(input_) && std::ranges::all_of(states_, suits) && std::ranges::all_of(params_, suits) && !projects() &&
         states_[0].numel() > 0;
}

cpu::Recurrence RecurrentLayer::recurrence(const Trace& trace, TensorList states) const {
  const Tensor& weight = params_[1];
  return {kind_,
          weight.size(1),
          batch_sizes_,
          reverse_,
          {array_of(weight).data, kFloat, weight.stride(0), weight.stride(1)},
          floats(trace.gates),
          floats(trace.earlier_hidden),
          floats(trace.kept),
          floats(states[0]),
          states.size() > 1 ? floats(states[1]) : nullptr};
}

TensorVector RecurrentLayer::fused(Trace* trace) const {
  const bool is_gru = kind_ == CellKind::gru;
  const auto by_step = [&] { return new_tensor({input_.size(0), params_[1].size(1)}, kFloat, kCPU); };
  // A GRU's reset gate scales its hidden bias, so that cannot join the other.
  const Tensor input_bias = !has_biases_ ? Tensor() : is_gru ? *bias(0) : *bias(0) + *bias(1);
  const Tensor hidden_bias = has_biases_ && is_gru ? bias(1)->contiguous() : Tensor();
  Trace made{wick::linear(input_, params_[0], input_bias).contiguous()};
  if (trace != nullptr) made.earlier_hidden = by_step();
  if (trace != nullptr && cpu::gate_count(kind_) > 1) made.kept = by_step();
  TensorVector results{by_step()};
  for (const Tensor& state : states_) results.push_back(state.clone(MemoryFormat::Contiguous));
  cpu::run_recurrence(recurrence(made, TensorList(results).slice(1)), floats(hidden_bias), floats(results[0]));
  if (trace != nullptr) *trace = std::move(made);
  return results;
}

TensorVector RecurrentLayer::fused_gradients(const Trace& trace, TensorList grads, ArrayRef<bool> wanted) const {
  TensorVector results(1);
  for (size_t s = 0; s < states_.size(); ++s)
    results.push_back(grads[1 + s].defined() ? grads[1 + s].clone(MemoryFormat::Contiguous)
                                             : input_.new_zeros(states_[s].sizes()));
  const Tensor grad_output = grads[0].defined() ? grads[0].contiguous() : wick::zeros_like(trace.earlier_hidden);
  const Tensor from_input = wick::empty_like(trace.gates),
               from_hidden = kind_ == CellKind::gru ? wick::empty_like(from_input) : from_input;
  cpu::run_recurrence_backward(recurrence(trace, TensorList(results).slice(1)), floats(grad_output), floats(from_input),
                               floats(from_hidden));

  if (wanted[0]) results[0] = from_input.mm(params_[0]);
  const auto add = [&](const auto& gradient) { results.push_back(wanted[results.size()] ? gradient() : Tensor()); };
  add([&] { return from_input.t().mm(input_); });
  add([&] { return from_hidden.t().mm(trace.earlier_hidden); });
  if (!has_biases_) return results;
  add([&] { return from_input.sum(0); });
  add([&] {
    return from_hidden.is_same(from_input) && results.back().defined() ? results.back().clone() : from_hidden.sum(0);
  });
  return results;
}

#define WICK_RECURRENT_OPS(name, kind, States, results)                                                             \
  auto name(const Tensor& input, States hx, TensorList params, bool has_biases, int64_t num_layers, double dropout, \
            bool train, bool bidirectional, bool batch_first)                                                       \
      ->decltype(results({})) {                                                                                     \
    return results(                                                                                                 \
        Stack{kind, hx, params, has_biases, num_layers, dropout, train, bidirectional}.padded(input, batch_first)); \
  }                                                                                                                 \
  auto name(const Tensor& data, const Tensor& batch_sizes, States hx, TensorList params, bool has_biases,           \
            int64_t num_layers, double dropout, bool train, bool bidirectional)                                     \
      ->decltype(results({})) {                                                                                     \
    return results(                                                                                                 \
        Stack{kind, hx, params, has_biases, num_layers, dropout, train, bidirectional}.packed(data, batch_sizes));  \
  }
WICK_RECURRENT_OPS(lstm, CellKind::lstm, TensorList, three)
WICK_RECURRENT_OPS(gru, CellKind::gru, const Tensor&, two)
WICK_RECURRENT_OPS(rnn_tanh, CellKind::tanh, const Tensor&, two)
WICK_RECURRENT_OPS(rnn_relu, CellKind::relu, const Tensor&, two)

std::tuple<Tensor, Tensor> lstm_cell(const Tensor& input, TensorList hx, const Tensor& w_ih, const Tensor& w_hh,
                                     OptionalTensor b_ih, OptionalTensor b_hh) {
  const TensorVector results = run_cell(CellKind::lstm, input, hx, w_ih, w_hh, b_ih, b_hh);
  return {results[1], results[2]};
}

Tensor gru_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh, OptionalTensor b_ih,
                OptionalTensor b_hh) {
  return run_cell(CellKind::gru, input, hx, w_ih, w_hh, b_ih, b_hh)[1];
}

Tensor rnn_tanh_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh, OptionalTensor b_ih,
                     OptionalTensor b_hh) {
  return run_cell(CellKind::tanh, input, hx, w_ih, w_hh, b_ih, b_hh)[1];
}

Tensor rnn_relu_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh, OptionalTensor b_ih,
                     OptionalTensor b_hh) {
  return run_cell(CellKind::relu, input, hx, w_ih, w_hh, b_ih, b_hh)[1];
}

std::tuple<Tensor, Tensor> _pack_padded_sequence(const Tensor& input, const Tensor& lengths, bool batch_first) {
  const std::vector<int64_t> each = numbers_in("lengths", lengths);
  const int64_t batch = std::ssize(each);
  WICK_CHECK(input.dim() >= 2 && batch > 0 && input.size(batch_first ? 0 : 1) == batch,
             "needs one length for each of at least one sequence, got ", batch, " for sizes ", input.sizes());
  const int64_t steps = input.size(batch_first ? 1 : 0);
  WICK_CHECK(std::ranges::is_sorted(each, std::greater()),
             "the lengths must be in decreasing order; pass enforce_sorted=false for any order");
  WICK_CHECK(each.back() > 0 && each[0] <= steps, "the lengths must be from 1 to ", steps, ", got ", each.back(),
             " to ", each[0]);
  std::vector<int64_t> positions, batch_sizes(each[0]);
  for (int64_t t = 0; t < each[0]; ++t) {
    for (int64_t& b = batch_sizes[t]; b < batch && each[b] > t; ++b)
      positions.push_back(batch_first ? b * steps + t : t * batch + b);
  }
  return {input.flatten(0, 1).index_select(0, positions_on(input, positions)), wick::tensor(batch_sizes, kLong)};
}

std::tuple<Tensor, Tensor> _pad_packed_sequence(const Tensor& data, const Tensor& batch_sizes, bool batch_first,
                                                const Scalar& padding_value, int64_t total_length) {
  const std::vector<int64_t> each = numbers_in("batch_sizes", batch_sizes);
  check_batch_sizes(each, data.size(0));
  const int64_t steps = total_length > 0 ? total_length : std::ssize(each), batch = each[0];
  WICK_CHECK(steps >= std::ssize(each), "total_length is ", total_length, ", but the longest sequence has ",
             each.size(), " steps");
  std::vector<int64_t> positions, lengths(batch);
  for (int64_t t = 0; t < std::ssize(each); ++t) {
    for (int64_t b = 0; b < each[t]; ++lengths[b++]) positions.push_back(t * batch + b);
  }
  const Tensor padded = spread(data, positions, steps, batch, padding_value);
  return {batch_first ? padded.transpose(0, 1) : padded, wick::tensor(lengths, kLong)};
}

Tensor pad_sequence(TensorList sequences, bool batch_first, double padding_value, std::string_view padding_side) {
  WICK_CHECK(!sequences.empty(), "needs at least one sequence");
  WICK_CHECK(padding_side == "right" || padding_side == "left", "padding_side must be 'right' or 'left', got '",
             padding_side, "'");
  const int64_t batch = std::ssize(sequences);
  int64_t steps = 0;
  for (const Tensor& sequence : sequences) steps = std::max(steps, sequence.size(0));
  const IntArrayRef features = sequences[0].sizes().slice(1);
  DimVector sizes{batch_first ? batch : steps, batch_first ? steps : batch};
  sizes.append(features.begin(), features.end());
  Tensor result = sequences[0].new_empty(sizes);
  const bool left = padding_side == "left";
  for (int64_t b = 0; b < batch; ++b) {
    const Tensor &sequence = sequences[b], padded = result.select(batch_first ? 0 : 1, b);
    const int64_t length = sequence.size(0), spare = steps - length;
    WICK_CHECK(sequence.sizes().slice(1) == features || sequence.sizes().equals(0), "sizes ", sequences[0].sizes(),
               " and ", sequence.sizes(), " must match except in dimension 0");
    if (length > 0) padded.narrow(0, left ? spare : 0, length).copy_(sequence);
    if (spare > 0) padded.narrow(0, left ? 0 : length, spare).fill_(padding_value);
  }
  return result;
}

}  // namespace wick::ops
