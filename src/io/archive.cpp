// Nested archives as one flat state dict. As in Python, its `_metadata` names the nested ones, empty or not.
#include <wick/io/archive.h>

#include <set>

#include "io/formats.h"

namespace wick::serialize {
namespace {

std::string joined(const std::string& key, const std::string& name) { return name.empty() ? key : key + '.' + name; }

// The entries named "key.NAME", under NAME.
GenericDict entries_under(const std::string& key, const GenericDict& dict) {
  const std::string prefix = key + '.';
  GenericDict result;
  for (const auto& entry : dict) {
    if (entry.key().isString() && entry.key().toStringRef().starts_with(prefix))
      result.insert(entry.key().toStringView().substr(prefix.size()), entry.value());
  }
  return result;
}

GenericDict modules_of(const GenericDict& state) {
  return state.metadata().isGenericDict() ? state.metadata().toGenericDict() : GenericDict();
}

bool is_module(const GenericDict& modules, std::string_view name) {
  const auto found = modules.find(name);
  return found != modules.end() && found->value().isGenericDict();
}

}  // namespace

OutputArchive::OutputArchive() {
  const GenericDict modules;
  modules.insert("", GenericDict());
  values_.metadata() = modules;
}

void OutputArchive::write(const std::string& key, const IValue& value) { values_.insert_or_assign(key, value); }
void OutputArchive::write(const std::string& key, const Tensor& tensor, bool) { write(key, IValue(tensor)); }

void OutputArchive::write(const std::string& key, const OutputArchive& nested) {
  WICK_CHECK(&nested != this, "write: an archive cannot hold itself");
  for (const auto& entry : nested.values_) write(key + '.' + entry.key().toStringRef(), entry.value());
  for (const auto& module : modules_of(nested.values_))
    modules_of(values_).insert(joined(key, module.key().toStringRef()), module.value());
}

IValue OutputArchive::state_dict() const { return IValue(values_).with_python_type(PythonType::ordered_dict); }

void InputArchive::hold(const IValue& content, std::string file) {
  GenericDict values;
  if (content.isGenericDict()) {
    values = content.toGenericDict();
  } else if (content.isList() || content.isTuple()) {
    for (const IValue& item : content.toList()) values.insert(std::to_string(values.size()), item);
  } else {
    values.insert("0", content);
  }
  values_ = values;
  file_ = std::move(file);
  prefix_.clear();
}

void InputArchive::load_from(const FilePath& path, std::optional<Device> device) {
  hold(wick::load(path, {.device = device}), path.text);
}

void InputArchive::load_from(std::istream& stream, std::optional<Device> device) {
  hold(wick::load(stream, {.device = device}), "");
}

void InputArchive::load_from(const char* bytes, size_t count, std::optional<Device> device) {
  hold(load_bytes({bytes, count}, {.device = device}), "");
}

void InputArchive::load_from(const std::function<size_t(uint64_t, void*, size_t)>& read,
                             const std::function<size_t()>& size, std::optional<Device> device) {
  std::string bytes(size(), '\0');
  for (size_t done = 0; done < bytes.size();) {
    const size_t got = read(done, bytes.data() + done, bytes.size() - done);
    WICK_CHECK(got > 0, "load: the data ends after ", done, " of its ", bytes.size(), " bytes");
    done += got;
  }
  load_from(bytes.data(), bytes.size(), device);
}

bool InputArchive::try_read(const std::string& key, IValue& value) const {
  if (const auto found = values_.find(key); found != values_.end()) return value = found->value(), true;
  // Where dicts are nested, as in LibTorch's archives, a dotted name is a way through them.
  for (size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1)) {
    const auto found = values_.find(key.substr(0, dot));
    if (found != values_.end() && found->value().isGenericDict())
      return within(key.substr(0, dot)).try_read(key.substr(dot + 1), value);
  }
  return false;
}

bool InputArchive::try_read(const std::string& key, Tensor& tensor, bool) const {
  IValue value;
  if (!try_read(key, value) || !(value.isTensor() || value.isNone())) return false;
  if (value.isNone()) {  // How an undefined tensor is saved.
    if (tensor.defined()) return false;
  } else if (tensor.defined()) {
    tensor.set_data(value.toTensor().detach());
  } else {
    tensor = value.toTensor();
  }
  return true;
}

InputArchive InputArchive::within(const std::string& key) const {
  InputArchive nested;
  if (const auto found = values_.find(key); found == values_.end()) {
    nested.values_ = entries_under(key, values_);
    nested.values_.metadata() = entries_under(key, modules_of(values_));
  } else if (found->value().isGenericDict()) {
    nested.values_ = found->value().toGenericDict();
  } else {
    refuse(key, "nested archive");
  }
  nested.file_ = file_;
  nested.prefix_ = prefix_ + key + '.';
  return nested;
}

bool InputArchive::try_read(const std::string& key, InputArchive& nested) const {
  const auto found = values_.find(key);
  if (found != values_.end() && !found->value().isGenericDict()) return false;
  InputArchive result = within(key);
  if (found == values_.end() && result.values_.empty() && !is_module(modules_of(values_), key)) return false;
  nested = std::move(result);
  return true;
}

void InputArchive::read(const std::string& key, IValue& value) const {
  if (!try_read(key, value)) refuse(key, "value");
}

void InputArchive::read(const std::string& key, Tensor& tensor, bool) const {
  if (!try_read(key, tensor)) refuse(key, "tensor");
}

void InputArchive::read(const std::string& key, InputArchive& nested) const { nested = within(key); }

void InputArchive::refuse(const std::string& key, std::string_view wanted) const {
  Error error(str("it has no ", wanted, " named ", io::quote(prefix_ + key)));
  io::name_file(error, "load", file_);
  throw Error(error);
}

std::vector<std::string> InputArchive::keys() const {
  const GenericDict modules = modules_of(values_);
  std::vector<std::string> keys;
  std::set<std::string_view> seen;
  // Without the modules before it, a name is this archive's own.
  const auto add = [&](const IValue& key) {
    if (!key.isString() || key.toStringRef().empty()) return;
    std::string_view name = key.toStringView();
    for (size_t dot = name.find('.'); dot < std::min(name.size(), io::kMaxNameBytes); dot = name.find('.', dot + 1)) {
      if (is_module(modules, name.substr(0, dot))) name = name.substr(0, dot);
    }
    if (seen.insert(name).second) keys.emplace_back(name);
  };
  for (const auto& entry : values_) add(entry.key());
  for (const auto& module : modules) {
    if (module.value().isGenericDict()) add(module.key());
  }
  return keys;
}

OutputArchive& operator<<(OutputArchive& archive, const Tensor& tensor) { return archive.write("0", tensor), archive; }

InputArchive& operator>>(InputArchive& archive, Tensor& tensor) { return archive.read("0", tensor), archive; }

InputArchive& operator>>(InputArchive& archive, std::vector<Tensor>& tensors) {
  size_t count = 0;
  for (Tensor tensor; archive.try_read(std::to_string(count), tensor); ++count) tensors.push_back(std::move(tensor));
  // A file that holds something else must not pass for an empty list.
  if (Tensor first; count == 0 && !archive.keys().empty()) archive.read("0", first);
  return archive;
}

}  // namespace wick::serialize
