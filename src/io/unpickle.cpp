// Parses a pickle into nodes, then builds IValues from them.
#include "io/unpickle.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace wick::io {
namespace {

using Node = PickleNode;
using Kind = Node::Kind;

constexpr std::pair<std::string_view, Global> kGlobals[] = {
    {"torch._utils._rebuild_tensor", Global::tensor},
    {"torch._utils._rebuild_tensor_v2", Global::tensor},
    {"torch._utils._rebuild_tensor_v3", Global::typed_tensor},
    {"torch._utils._rebuild_parameter", Global::parameter},
    {"torch._utils._rebuild_parameter_with_state", Global::parameter},
    {"torch.nn.parameter.Parameter", Global::parameter},
    {"torch._tensor._rebuild_from_type_v2", Global::subclass},
    {"torch.Tensor", Global::tensor_class},
    {"torch.Size", Global::size},
    {"torch.device", Global::device},
    {"torch.serialization._get_layout", Global::layout},
    {"torch.jit._pickle.restore_type_tag", Global::identity},
    {"torch.jit._pickle.build_intlist", Global::identity},
    {"torch.jit._pickle.build_doublelist", Global::identity},
    {"torch.jit._pickle.build_boollist", Global::identity},
    {"torch.jit._pickle.build_tensorlist", Global::identity},
    {"collections.OrderedDict", Global::ordered_dict},
    {"collections.Counter", Global::counter},
    {"builtins.set", Global::set},
    {"builtins.frozenset", Global::set},
    {"builtins.complex", Global::complex},
    {"builtins.bytes", Global::bytes},
    {"builtins.bytearray", Global::bytes},
    {"_codecs.encode", Global::encode},
    {"numpy.dtype", Global::numpy_dtype},
    {"numpy.ndarray", Global::numpy_class},
    {"numpy._core.multiarray.scalar", Global::numpy_scalar},
    {"numpy._core.multiarray._reconstruct", Global::numpy_array},
};

// Modules that have moved.
constexpr std::pair<std::string_view, std::string_view> kOldModules[] = {
    {"__builtin__", "builtins"}, {"numpy.core.multiarray", "numpy._core.multiarray"}, {"torch.cuda", "torch"}};

Node global_named(std::string_view module, std::string_view name) {
  const std::string as_written = str(module, '.', name);
  for (const auto& [old_module, new_module] : kOldModules) module = module == old_module ? new_module : module;
  const std::string whole = str(module, '.', name);
  for (const auto& [known, global] : kGlobals) {
    if (known == whole) return {.kind = Kind::global, .global = global, .value = known};
  }
  for (const DtypeNames& each : kDtypeNames) {
    if (module == "torch" && (name == each.name || name == each.storage)) return {.value = each.dtype};
  }
  if (whole == "torch.storage.UntypedStorage") return {.value = kByte};
  // What LibTorch's torch::save makes of a module: a class with attributes and no methods.
  if (whole.starts_with("__torch__.")) return {.kind = Kind::global, .global = Global::module, .value = "Module"};
  WICK_THROW(Error, "it holds the Python object ", quote(as_written),
             ", which wick will not build. It reads only plain data and dense tensors of its own dtypes; of a model, "
             "save the state_dict()");
}

void check_pickle(bool condition, const char* fault) { WICK_CHECK(condition, "the pickle is damaged: ", fault); }

void check_count(uint64_t values) {
  WICK_CHECK(values <= kMaxValues, "the pickle expands to more values than the limit of ", kMaxValues);
}

IValue bytes_value(std::string bytes) { return IValue(std::move(bytes)).with_python_type(PythonType::bytes); }

// Python 2 and LibTorch put any bytes in a string.
IValue text_value(std::string_view text) { return is_utf8(text) ? IValue(text) : bytes_value(std::string(text)); }

IValue integer_value(std::string_view bytes) {
  if (bytes.size() > sizeof(int64_t)) return IValue(bytes).with_python_type(PythonType::big_integer);
  int64_t integer = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
  bytes.copy(reinterpret_cast<char*>(&integer), bytes.size());
  return integer;
}

// Before protocol 3, bytes are pickled as the string that has a character for each.
std::string latin1_bytes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const int32_t c = take_character(text);
    check_pickle(c >= 0 && c < 256, "bytes are not in Latin-1");
    bytes += static_cast<char>(c);
  }
  return bytes;
}

class Builder {
 public:
  const IValue& build(Node& node) {
    WICK_CHECK(node.progress != Node::Progress::building, "the pickle has a list or a dict that contains itself");
    WICK_CHECK(depth_ + node.height <= kMaxNesting, "the pickle is nested deeper than the limit of ", kMaxNesting);
    if (node.progress == Node::Progress::parsed) {
      const uint64_t spent_before = spent_;
      const int deepest_before = std::exchange(deepest_, depth_);
      node.progress = Node::Progress::building;
      ++depth_;
      node.value = value_of(node);
      --depth_;
      node.progress = Node::Progress::built;
      node.height = std::exchange(deepest_, deepest_before) - depth_;
      node.weight = std::exchange(spent_, spent_before) - spent_before + 1 +
                    (node.value.isString() ? node.value.toStringRef().size() / 64 : 0);
    }
    deepest_ = std::max(deepest_, depth_ + node.height);
    check_count(spent_ += node.weight);
    return node.value;
  }

 private:
  IValue value_of(const Node& node) {
    switch (node.kind) {
      case Kind::tuple: return ivalue::Tuple::create(items_of(node));
      case Kind::list: return GenericList(items_of(node));
      case Kind::set: return IValue(GenericList(items_of(node))).with_python_type(PythonType::set);
      case Kind::dict: return filled(GenericDict(), node);
      case Kind::call: return call(node.global, *node.arguments, node);
      case Kind::global:
        WICK_THROW(Error, "it holds the class or function ", node.value, ", which wick will not build");
      case Kind::storage: check_pickle(node.value.isTensor(), "a storage is out of place"); [[fallthrough]];
      default: return node.value;
    }
  }

  std::vector<IValue> items_of(const Node& node) {
    std::vector<IValue> items;
    items.reserve(node.items.size());
    for (Node* item : node.items) items.push_back(build(*item));
    return items;
  }

  static void put(const GenericDict& dict, const IValue& key, const IValue& value) {
    check_pickle(!key.isList() && !key.isGenericDict(), "a list or a dict is used as a key");
    dict.insert_or_assign(key, value);
  }

  GenericDict filled(const GenericDict& dict, const Node& node) {
    for (size_t i = 0; i < node.items.size(); i += 2) put(dict, build(*node.items[i]), build(*node.items[i + 1]));
    return dict;
  }

  IValue state_of(const Node& node) { return node.state != nullptr ? build(*node.state) : IValue(); }

  static const IValue& item(const IValue& sequence, size_t position) {
    const auto& items = sequence.isTuple() ? sequence.toTupleRef().elements() : sequence.as<std::vector<IValue>>();
    check_pickle(position < items.size(), "an argument is missing");
    return items[position];
  }

  // `object` has what was done to the result afterwards.
  IValue call(Global function, Node& argument_node, const Node& object) {
    // These two take classes, which have no value.
    if (function == Global::subclass) return tensor_with_attributes(argument_node.items, object);
    if (function == Global::numpy_array) {
      const IValue state = state_of(object);
      return numpy_array(item(state, 4).toStringRef(), NumpyDtype(item(state, 2).toStringRef()),
                         item(state, 1).toIntVector(), item(state, 3).to<bool>());
    }
    const IValue& arguments = build(argument_node);
    const size_t count = arguments.toTupleRef().size();
    const bool is_tensor = function == Global::tensor || function == Global::typed_tensor;
    check_pickle(!is_tensor || (count > 0 && argument_node.items[0]->kind == Kind::storage), "a tensor has no storage");
    const auto argument = [&](size_t position) -> const IValue& { return item(arguments, position); };
    switch (function) {
      case Global::tensor: return tensor(arguments, argument(0).toTensor().scalar_type(), 6);
      case Global::typed_tensor: return tensor(arguments, argument(6).toScalarType(), 7);
      case Global::parameter:
        return IValue(with_gradient(argument(0).toTensor().detach(), argument(1)))
            .with_python_type(PythonType::parameter);
      case Global::size:
        argument(0).toIntVector();
        return IValue(ivalue::Tuple::create(argument(0).toList().vec())).with_python_type(PythonType::size);
      case Global::device: return device(argument(0).toStringRef(), count > 1 ? argument(1).toInt() : -1);
      case Global::layout:
        WICK_CHECK(argument(0).toStringRef() == "torch.strided", "it holds the layout ",
                   quote(argument(0).toStringRef()), ", which wick does not support");
        return kStrided;
      case Global::ordered_dict: return mapping(count > 0 ? argument(0) : IValue(), object, PythonType::ordered_dict);
      case Global::counter: return mapping(count > 0 ? argument(0) : IValue(), object, PythonType::counter);
      case Global::set:
        return IValue(count > 0 ? argument(0).toList().copy() : GenericList()).with_python_type(PythonType::set);
      case Global::complex: return std::complex<double>(argument(0).toDouble(), argument(1).toDouble());
      case Global::bytes: return bytes_value(count > 0 ? argument(0).toStringRef() : "");
      case Global::encode:
        check_pickle(argument(1).toStringRef() == "latin1", "bytes are not in Latin-1");
        return bytes_value(latin1_bytes(argument(0).toStringRef()));
      case Global::identity: return argument(0);
      case Global::module: return state_of(object).toGenericDict();
      case Global::numpy_dtype: return item(state_of(object), 1).toStringRef() + argument(0).toStringRef();
      case Global::numpy_scalar:
        return numpy_array(argument(1).toStringRef(), NumpyDtype(argument(0).toStringRef()), {}, false).item();
      default: WICK_THROW(Error, "the pickle is damaged: it calls a class that is never called");
    }
  }

  IValue tensor_with_attributes(const std::vector<Node*>& arguments, const Node& object) {
    check_pickle(arguments.size() == 4 && arguments[0]->kind == Kind::global &&
                     arguments[0]->global != Global::subclass && arguments[2]->kind == Kind::tuple,
                 "a tensor has the wrong arguments");
    return call(arguments[0]->global, *arguments[2], object);
  }

  // From a dict or, as Python 2 pickles it, a list of pairs.
  IValue mapping(const IValue& start, const Node& object, PythonType type) {
    const GenericDict dict = start.isGenericDict() ? start.toGenericDict().copy() : GenericDict();
    for (const IValue& pair : start.isList() ? start.toList() : GenericList()) put(dict, item(pair, 0), item(pair, 1));
    const IValue state = state_of(object);
    if (state.isGenericDict() && state.toGenericDict().contains("_metadata"))
      dict.metadata() = state.toGenericDict().at("_metadata");
    return IValue(filled(dict, object)).with_python_type(type);
  }

  static Device device(const std::string& type, int64_t index) {
    check_pickle(index >= -1 && index <= INT8_MAX, "a device has an impossible index");
    Device device(escaped(type.substr(0, 32)));
    if (index >= 0) device.set_index(static_cast<DeviceIndex>(index));
    return device;
  }

  static Tensor with_gradient(Tensor tensor, const IValue& is_required) {
    if (is_required.to<bool>()) tensor.requires_grad_(true);
    return tensor;
  }

  // The arguments are a storage, an offset, sizes, strides, requires_grad, hooks, perhaps a dtype, and perhaps flags.
  Tensor tensor(const IValue& arguments, ScalarType dtype, size_t flags_position) {
    const size_t count = arguments.toTupleRef().size();
    const Tensor& whole = item(arguments, 0).toTensor();
    Storage storage = whole.storage();
    check_pickle(dtype != kBool || whole.scalar_type() == kBool, "a bool tensor has a storage of another dtype");
    // Only in the oldest files does a storage start within another.
    int64_t offset = item(arguments, 1).toInt();
    check_pickle(offset >= 0 && !__builtin_add_overflow(offset, whole.storage_offset(), &offset),
                 "an offset is impossible");
    if (count > flags_position && !item(arguments, flags_position).isNone()) {
      for (const auto& flag : item(arguments, flags_position).toGenericDict()) {
        if (flag.value().toBool()) storage = resolved(storage, dtype, flag.key().toStringRef());
      }
    }
    const Tensor result =
        checked_tensor(storage, dtype, item(arguments, 2).toIntVector(), item(arguments, 3).toIntVector(), offset);
    return count > 4 ? with_gradient(result, item(arguments, 4)) : result;
  }

  // PyTorch conjugates and negates lazily. Doing it once for a whole storage bounds the work by the file's size.
  Storage resolved(const Storage& storage, ScalarType dtype, const std::string& flag) {
    check_pickle(flag == "conj" || flag == "neg", "a tensor has an unknown flag");
    auto& [original, result] = resolved_[{storage.unsafeGetStorageImpl(), flag == "neg"}];
    if (!result.defined()) {
      original = checked_tensor(storage, dtype, static_cast<int64_t>(storage.nbytes() / elementSize(dtype)), 1, 0);
      result = flag == "neg" ? original.neg() : original.conj();
    }
    check_pickle(result.scalar_type() == dtype || storage.nbytes() == 0, "a storage has two dtypes");
    return result.storage();
  }

  uint64_t spent_ = 0;
  int depth_ = 0, deepest_ = 0;
  std::map<std::pair<const StorageImpl*, bool>, std::pair<Tensor, Tensor>> resolved_;
};

// A value of the wrong type is a fault of the file, not of the caller.
template <class Work>
auto as_damage(const Work& work) {
  try {
    return work();
  } catch (const TypeError& error) {
    WICK_THROW(Error, "the pickle is damaged: ", error.what());
  }
}

}  // namespace

class Pickle::Parser {
 public:
  Parser(Pickle& pickle, const Source& source, uint64_t offset) : pickle_(pickle), source_(source), start_(offset) {}

  void run() {
    for (Opcode opcode; (opcode = static_cast<Opcode>(number(1))) != Opcode::stop;) step(opcode);
    pickle_.root_ = pop();
    pickle_.end_ = start_ + taken_;
  }

 private:
  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto: return check_pickle(number(1) <= 5, "its protocol is unknown");
      case Opcode::frame: take(8); return;
      case Opcode::mark: check_count(++pushed_); return marks_.push_back(stack_.size());
      case Opcode::pop: pop(); return;
      case Opcode::pop_mark: pop_to_mark(); return;

      case Opcode::none: return add({});
      case Opcode::newtrue: return add({.value = true});
      case Opcode::newfalse: return add({.value = false});
      case Opcode::binint: return add({.value = integer_value(take(4))});
      case Opcode::binint1: return add({.value = number(1)});
      case Opcode::binint2: return add({.value = number(2)});
      case Opcode::long1: return add({.value = integer_value(counted(1))});
      case Opcode::long4: return add({.value = integer_value(counted(4))});
      case Opcode::binfloat: return add({.value = std::bit_cast<double>(__builtin_bswap64(number(8)))});
      case Opcode::short_binstring:
      case Opcode::short_binunicode: return add({.value = text_value(counted(1))});
      case Opcode::binstring:
      case Opcode::binunicode: return add({.value = text_value(counted(4))});
      case Opcode::binunicode8: return add({.value = text_value(counted(8))});
      case Opcode::short_binbytes: return add({.value = bytes_value(std::string(counted(1)))});
      case Opcode::binbytes: return add({.value = bytes_value(std::string(counted(4)))});
      case Opcode::binbytes8:
      case Opcode::bytearray8: return add({.value = bytes_value(std::string(counted(8)))});

      case Opcode::empty_tuple: return add({.kind = Kind::tuple});
      case Opcode::tuple1: return add({.kind = Kind::tuple, .items = pop(1)});
      case Opcode::tuple2: return add({.kind = Kind::tuple, .items = pop(2)});
      case Opcode::tuple3: return add({.kind = Kind::tuple, .items = pop(3)});
      case Opcode::tuple: return add({.kind = Kind::tuple, .items = pop_to_mark()});
      case Opcode::empty_list: return add({.kind = Kind::list});
      case Opcode::append: return extend(Kind::list, pop(1));
      case Opcode::appends: return extend(Kind::list, pop_to_mark());
      case Opcode::empty_dict: return add({.kind = Kind::dict});
      case Opcode::setitem: return extend(Kind::dict, pop(2));
      case Opcode::setitems: return extend(Kind::dict, pop_to_mark());
      case Opcode::empty_set: return add({.kind = Kind::set});
      case Opcode::additems: return extend(Kind::set, pop_to_mark());
      case Opcode::frozenset: return add({.kind = Kind::set, .items = pop_to_mark()});

      case Opcode::binput: return remember(number(1));
      case Opcode::long_binput: return remember(number(4));
      case Opcode::memoize: return remember(memo_.size());
      case Opcode::binget: return recall(number(1));
      case Opcode::long_binget: return recall(number(4));

      case Opcode::inst:
      case Opcode::global: {
        const std::string module = line();
        add(global_named(module, line()));
        return check_pickle(opcode == Opcode::global, "it makes an instance in a way that torch.save never does");
      }
      case Opcode::stack_global: {
        const std::vector<Node*> names = pop(2);
        const auto text = [&](size_t i) { return names[i]->value.toStringView().substr(0, kMaxGlobalBytes); };
        return add(global_named(text(0), text(1)));
      }
      case Opcode::reduce:
      case Opcode::newobj: {
        const std::vector<Node*> parts = pop(2);
        check_pickle(parts[0]->kind == Kind::global && parts[1]->kind == Kind::tuple, "a call is malformed");
        return add({.kind = Kind::call, .global = parts[0]->global, .arguments = parts[1]});
      }
      case Opcode::build: {
        Node* state = pop();
        check_pickle(top().kind == Kind::call, "it sets attributes on plain data");
        top().state = state;
        return;
      }
      case Opcode::binpersid:
        add({.kind = Kind::storage, .arguments = pop()});
        return pickle_.storages_.push_back(&top());
      default:
        WICK_THROW(Error, "the pickle is damaged, or older than protocol 2: byte ", taken_ - 1, " is the opcode ",
                   static_cast<int>(opcode));
    }
  }

  // Valid until the next call. In the legacy format a pickle's length is not known, so it is read in growing steps.
  std::string_view take(uint64_t count) {
    if (count > window_.size() - taken_) {
      WICK_CHECK(count <= source_.size() - start_ - taken_, "the file is truncated or damaged: its pickle ends early");
      WICK_CHECK(taken_ + count <= kMaxDocumentBytes, "the pickle is over the limit of ", kMaxDocumentBytes, " bytes");
      const uint64_t had = window_.size();
      window_.resize(std::min({std::max(taken_ + count, 2 * had + 4096), source_.size() - start_, kMaxDocumentBytes}));
      source_.read(start_ + had, window_.data() + had, window_.size() - had);
    }
    return std::string_view(window_).substr(std::exchange(taken_, taken_ + count), count);
  }

  uint64_t number(size_t count) {
    uint64_t number = 0;
    std::memcpy(&number, take(count).data(), count);
    return number;
  }

  std::string_view counted(size_t count_bytes) { return take(number(count_bytes)); }

  std::string line() {
    std::string text;
    for (char c; (c = take(1)[0]) != '\n'; text += c) check_pickle(text.size() < kMaxGlobalBytes, "a name has no end");
    return text;
  }

  void push(Node* node) {
    check_count(++pushed_);
    stack_.push_back(node);
  }
  void add(Node node) { push(&pickle_.nodes_.emplace_back(std::move(node))); }

  size_t above_mark() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  Node& top() {
    check_pickle(above_mark() > 0, "its stack runs out");
    return *stack_.back();
  }

  std::vector<Node*> pop(size_t count) {
    check_pickle(count <= above_mark(), "its stack runs out");
    std::vector<Node*> nodes(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return nodes;
  }
  Node* pop() { return pop(1)[0]; }

  std::vector<Node*> pop_to_mark() {
    check_pickle(!marks_.empty(), "a mark is missing");
    std::vector<Node*> nodes = pop(above_mark());
    marks_.pop_back();
    return nodes;
  }

  void extend(Kind kind, const std::vector<Node*>& items) {
    Node& container = top();
    const bool is_mapping = container.kind == Kind::call &&
                            (container.global == Global::ordered_dict || container.global == Global::counter);
    check_pickle((is_mapping ? Kind::dict : container.kind) == kind, "it adds items to the wrong kind of object");
    check_pickle(kind != Kind::dict || items.size() % 2 == 0, "a key has no value");
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  void remember(uint64_t slot) {
    // Picklers number their objects as they come, so a short pickle cannot ask for a long memo.
    check_pickle(slot <= std::max<uint64_t>(pushed_, UINT8_MAX), "it numbers an object that it has not made");
    check_count(slot);
    if (slot >= memo_.size()) memo_.resize(slot + 1);
    memo_[slot] = &top();
  }

  void recall(uint64_t slot) {
    check_pickle(slot < memo_.size() && memo_[slot] != nullptr, "it refers to an object that it has not made");
    push(memo_[slot]);
  }

  static constexpr size_t kMaxGlobalBytes = 1024;

  Pickle& pickle_;
  const Source& source_;
  uint64_t start_, taken_ = 0, pushed_ = 0;
  std::string window_;
  std::vector<Node*> stack_, memo_;
  std::vector<size_t> marks_;
};

Pickle::Pickle(const Source& source, uint64_t offset) {
  as_damage([&] { Parser(*this, source, offset).run(); });
}

std::vector<IValue> Pickle::storage_ids() {
  Builder builder;
  std::vector<IValue> ids;
  ids.reserve(storages_.size());
  for (const Node* storage : storages_) ids.push_back(as_damage([&] { return builder.build(*storage->arguments); }));
  return ids;
}

IValue Pickle::build(const std::vector<Tensor>& storages) {
  for (size_t i = 0; i < storages.size(); ++i) storages_[i]->value = storages[i];
  return as_damage([&] { return Builder().build(*root_); });
}

}  // namespace wick::io
