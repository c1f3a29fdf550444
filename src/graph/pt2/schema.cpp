// Decodes dtypes, devices and literals. The schema's enums are its own, not c10's.
#include "graph/pt2/schema.h"

#include <wick/cuda/device.h>

#include <algorithm>
#include <cmath>

#include "io/text.h"
#include "ops/support.h"

namespace wick::graph::pt2 {
namespace {

bool is_cuda(const Json& device) { return device["type"].text() == "cuda"; }

double real_from(const Json& number) {
  if (!number.is_text()) return number.real();
  if (number.text() == "NaN") return NAN;
  return number.text() == "Infinity" ? HUGE_VAL : number.text() == "-Infinity" ? -HUGE_VAL : number.real();
}

template <class T, class Convert>
std::vector<T> list_from(const Json& items, Convert convert) {
  std::vector<T> list;
  for (const Json& item : items) list.push_back(convert(item));
  return list;
}

// With its index filled in, as tensors report it.
Device resolved(Device device) { return ops::new_tensor({0}, kByte, device).device(); }

}  // namespace

ScalarType dtype_from(const Json& code) {
  constexpr ScalarType kNone = ScalarType::Undefined;
  constexpr ScalarType kDtypes[] = {kNone,  kByte,   kChar, kShort,        kInt,           kLong, kHalf,
                                    kFloat, kDouble, kNone, kComplexFloat, kComplexDouble, kBool, kBFloat16};
  const auto number = static_cast<uint64_t>(code.integer());
  WICK_CHECK_WITH(NotImplementedError, number < std::size(kDtypes) && kDtypes[number] != kNone,
                  "it uses a dtype that wick lacks, such as float8, uint16 or complex32 (code ", code.integer(), ')');
  return kDtypes[number];
}

int64_t example_of(const Json& size) {
  if (!expression_of(size)) return size["as_int"].integer();
  const Json* hint = size.choice().find("hint");
  return hint != nullptr ? hint->choice().integer() : -1;
}

std::optional<std::string_view> expression_of(const Json& size) {
  if (size.choice().key() != "as_expr") return std::nullopt;
  return size.choice()["expr_str"].text();
}

TensorRecords::TensorRecords(const Json& graph) {
  for (const Json& record : graph["tensor_values"]) records_.emplace(record.key(), &record);
}

const Json& TensorRecords::at(std::string_view name) const {
  const auto found = records_.find(name);
  WICK_CHECK(found != records_.end(), "the file is damaged: the tensor ", io::quote(name), " has no type");
  const Json& record = *found->second;
  WICK_CHECK_WITH(NotImplementedError, record["layout"].integer() == 7, "the tensor ", io::quote(name),
                  " is sparse or in another layout than the strided one");
  WICK_CHECK(record["sizes"].size() <= kMaxDim && record["strides"].size() <= kMaxDim, "the tensor ", io::quote(name),
             " has more dimensions than the limit of ", kMaxDim);
  return record;
}

// The graph's inputs, which start with its parameters, tell its device and its floating-point dtype.
Placement::Placement(const Json& graph, const ProgramOptions& options) {
  const TensorRecords records(graph);
  bool starts_on_gpu = false, uses_gpu = false;
  for (const Json& input : graph["inputs"]) {
    if (input.choice().key() != "as_tensor") continue;
    const Json& record = records.at(input.choice()["name"].text());
    starts_on_gpu |= is_cuda(record["device"]);
    const ScalarType dtype = dtype_from(record["dtype"]);
    if (old_dtype_ == ScalarType::Undefined && isFloatingType(dtype)) old_dtype_ = dtype;
  }
  for (const Json& record : graph["tensor_values"]) uses_gpu |= is_cuda(record["device"]);

  WICK_CHECK_WITH(TypeError, isFloatingType(options.dtype.value_or(kFloat)),
                  "a program converts only to a floating-point dtype, not to ", *options.dtype);
  if (old_dtype_ == ScalarType::Undefined) old_dtype_ = kFloat;
  new_dtype_ = options.dtype.value_or(old_dtype_);
  for_cuda_ = resolved(options.device.value_or(uses_gpu && cuda::is_available() ? kCUDA : kCPU));
  for_cpu_ = options.device && !starts_on_gpu ? for_cuda_ : kCPU;
}

Device Placement::device(const Json& record) const { return is_cuda(record) ? for_cuda_ : for_cpu_; }

IValue Placement::literal(const Json& argument) const {
  const Json& value = argument.choice();
  const std::string_view kind = value.key();
  if (kind == "as_none") return {};
  if (kind == "as_int") return value.integer();
  if (kind == "as_bool") return value.boolean();
  if (kind == "as_float") return real_from(value);
  if (kind == "as_complex") return Scalar(std::complex(real_from(value["real"]), real_from(value["imag"])));
  if (kind == "as_string") return value.text();
  if (kind == "as_ints") return list_from<int64_t>(value, [](const Json& item) { return item.integer(); });
  if (kind == "as_bools") return list_from<int64_t>(value, [](const Json& item) { return item.boolean(); });
  if (kind == "as_floats") return list_from<double>(value, real_from);
  if (kind == "as_scalar_type") return dtype(dtype_from(value));
  if (kind == "as_device") return device(value);
  if (kind == "as_layout" && value.integer() == 7) return kStrided;
  constexpr MemoryFormat kFormats[] = {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast,
                                       MemoryFormat::ChannelsLast3d, MemoryFormat::Preserve};
  if (kind == "as_memory_format" && value.integer() >= 1 && value.integer() <= 4) return kFormats[value.integer() - 1];
  WICK_THROW(NotImplementedError, "it has an argument that wick does not support, of the kind ", io::quote(kind));
}

double Placement::fill_value(double number) const {
  if (new_dtype_ == old_dtype_ || new_dtype_ == kDouble || std::isinf(number)) return number;
  const double most = new_dtype_ == kHalf ? 0x1.ffcp15 : new_dtype_ == kBFloat16 ? 0x1.fep127 : 0x1.fffffep127;
  return std::clamp(number, -most, most);
}

}  // namespace wick::graph::pt2
