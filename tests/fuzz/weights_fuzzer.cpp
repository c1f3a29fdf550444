// Weight files: pickles, safetensors and NumPy's arrays. What loads is then used, saved and loaded again.
#include <unistd.h>
#include <wick/io/archive.h>
#include <wick/ops/creation.h>
#include <wick/ops/functions.h>
#include <wick/optim/optimizers.h>

#include <cstdio>
#include <cstring>

#include "fuzz/containers.h"
#include "fuzz/json.h"

namespace wick::fuzz {
namespace {

constexpr size_t kDataBytes = 48;  // Of each storage and array in the seeds.

std::string data(size_t count = kDataBytes) {
  std::string bytes;
  for (size_t i = 0; i < count; ++i) bytes += static_cast<char>(i * 7 % 64);
  return bytes;
}

std::string saved(const IValue& value, FileFormat format = FileFormat::pt) {
  std::string bytes;
  const ByteWriter append = [&](const void* more, size_t count) {
    return bytes.append(static_cast<const char*>(more), count), count;
  };
  save(value, append, {.format = format});
  return bytes;
}

// Reads every element, unless strides of 0 make them too many.
void touch(const IValue& value) {
  for (const auto& [name, leaf] : named_leaves(value)) {
    if (leaf.isTensor() && leaf.toTensor().numel() <= 4096) leaf.toTensor().detach().clone();
  }
}

template <class Load>
IValue checked(const Load& load) try {
  return load();
} catch (const Error& error) {
  check_message(error, "load: ");
  throw;
}

// A file that is removed at the end of the scope.
struct File {
  File(std::string_view name, const std::string& bytes) : name(str("wick-fuzz-", getpid(), name)) {
    std::FILE* file = std::fopen(path().c_str(), "wb");
    if (file == nullptr) fail("cannot write " + path());
    std::fwrite(bytes.data(), 1, bytes.size(), file);
    std::fclose(file);
  }
  ~File() { unlink(path().c_str()); }
  std::string path() const { return str(P_tmpdir, '/', name); }

  std::string name;
};

// Most come from memory, which is quicker.
IValue loaded(const std::string& bytes) {
  const IValue value = checked([&] {
    if (std::hash<std::string>()(bytes) % 32 != 0) return load_bytes(bytes);
    return load(File("", bytes).path(), {.mmap = true, .check_mapped = true});
  });
  touch(value);
  return value;
}

// The first byte of an input says what the rest is.
constexpr char kWholeFile = 'F', kStored = 'S', kDeflated = 'D', kBigEndian = 'B', kLegacy = 'L', kHeader = 'H';

// Pickles

std::string pt_of(const std::string& pickle, char kind) {
  std::vector<Member> members = {{"a/data.pkl", pickle}, {"a/data/0", data()}, {"a/data/1", data()}, {"a/data/2", ""}};
  if (kind == kBigEndian) members.push_back({"a/byteorder", "big"});
  for (Member& member : members) member = kind == kDeflated ? deflated(member) : member;
  return zip_of(members);
}

std::string legacy_pt_of(const std::string& pickle) {
  return "\x80\2\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.\x80\2M\xE9\3.\x80\2}." + pickle + ']' +
         pickled::text("0") + "a." + little_endian(kDataBytes / 4, 8) + data();
}

// As torch::load would.
void restore(const std::string& bytes) try {
  serialize::InputArchive archive;
  archive.load_from(bytes.data(), bytes.size());
  serialize::InputArchive nested;
  for (const std::string& key : archive.keys()) archive.try_read(key, nested);
  optimizers::Adam optimizer(std::vector{zeros(12)});
  archive >> optimizer;
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): few inputs are an optimizer.
}

void load_pickle(std::string_view input) {
  if (input.empty()) return;
  const std::string rest(input.substr(1));
  const std::string bytes = input[0] == kWholeFile ? rest
                            : input[0] == kLegacy  ? legacy_pt_of(rest)
                                                   : pt_of(rest, input[0]);
  const IValue value = loaded(bytes);
  if (value.isGenericDict()) restore(bytes);
  const std::string again = saved(value);
  try {
    touch(load_bytes(again));
  } catch (const Error& error) {
    fail("what was saved does not load: " + error.msg());
  }
}

std::string pickle_in(const std::string& pt) {
  uint32_t count = 0;
  uint16_t lengths[2] = {};
  std::memcpy(&count, &pt[18], sizeof(count));
  std::memcpy(lengths, &pt[26], sizeof(lengths));
  return pt.substr(30 + lengths[0] + lengths[1], count);
}

// Each leaves one value on the stack.
std::vector<std::string> pickled_values() {
  using namespace pickled;
  const std::string floats = storage("FloatStorage", "0", 12), matrix = tensor(floats, 12);
  const std::string flags = "}(" + text("conj") + "\x88" + text("neg") + "\x88u";
  const std::string dtype = call("numpy", "dtype", text("f4") + "\x89\x88") + tuple("K\3" + text(">") + "NNN") + 'b';
  const std::string module = global("__torch__.a", "Module") + ")\x81}(";
  return {
      floats,
      matrix,
      tensor(storage("BoolStorage", "1", 48), 5),
      tensor(storage("HalfStorage", "2", 0), 0),
      tensor(storage("ComplexFloatStorage", "1", 6), 6, flags),
      tensor(storage("ByteStorage", "1", 48), 3, global("torch", "float64") + flags, 3),
      call("torch._utils", "_rebuild_parameter", matrix + "\x88}"),
      call("torch._tensor", "_rebuild_from_type_v2",
           global("torch._utils", "_rebuild_tensor") + global("torch", "Tensor") + tuple(floats + "K\1))") + '}'),
      module + text("0") + matrix + text("inner") + module + text("on") + "\x88ubub",
      call("torch.jit._pickle", "restore_type_tag", "}" + text("Dict[str, int]")),
      call("torch.jit._pickle", "build_intlist", "](K\1K\2e"),
      call("torch", "Size", tuple("K\2M\1\1")),
      call("torch", "device", text("cuda") + "K\1"),
      call("torch.serialization", "_get_layout", text("torch.strided")),
      call("collections", "OrderedDict", "]](" + text("k") + "Nea") + "K\1Ns}" + text("_metadata") + "}sb",
      call("collections", "Counter", "}K\1K\2s"),
      call("__builtin__", "set", "]K\1a"),
      call("builtins", "complex", "K\1G" + little_endian(0xF03F, 8)),
      call("builtins", "bytearray", "C\2ab"),
      call("_codecs", "encode", text("\xC3\xBF") + text("latin1")),
      call("numpy.core.multiarray", "scalar", dtype + "C\4abcd"),
      call("numpy._core.multiarray", "_reconstruct", global("numpy", "ndarray") + "K\1\x85" + "C\1b") +
          tuple("K\1K\1K\2\x86" + dtype + "\x88U\x08stuvwxyz") + 'b',
      "\x8C\5torch\x94\x8C\4int8\x94\x93",
      "\x8F(K\1\x8A\x09stuvwxyz!\x90",
      "(K\1J\xFF\xFF\xFF\xFF\x91",
      "]q\1h\1\x86",
      "}K\1K\2K\3\x87Ns",
  };
}

std::vector<std::string> pickles() {
  using namespace pickled;
  std::vector<std::string> seeds;
  for (const std::string& value : pickled_values()) seeds.push_back(kStored + ("\x80\2" + value + '.'));
  const std::string part = tensor(storage("FloatStorage", "0", 12, tuple(text("v") + "K\2K\4")), 4) + '.';
  const Tensor parameter = ones(12).requires_grad_();
  const std::string pt = saved(std::tuple(parameter.detach().view({3, 4}).t(), arange(6), 0.5, "text"));
  seeds.insert(seeds.end(), {kLegacy + part, kDeflated + part, kBigEndian + part, kStored + pickle_in(pt)});
  const std::string script = zip_of({{"a/data.pkl", "N."}, {"a/code/__torch__.py", "class Module:\n  x : int\n"}});
  for (const std::string& file : {pt, legacy_pt_of(part), pt_of(part, kStored), pt_of(part, kDeflated), script})
    seeds.push_back(kWholeFile + file);

  optimizers::Adam optimizer(std::vector{parameter});
  parameter.mutable_grad() = ones(12);
  optimizer.step();
  std::string state(1, kWholeFile);
  save(optimizer, ByteWriter([&](const void* more, size_t count) {
         return state.append(static_cast<const char*>(more), count), count;
       }));
  // Without checksums, as torch.save can be told to write.
  for (size_t at = 0; (at = state.find("PK\1\2", at + 1)) != std::string::npos;) state.replace(at + 16, 4, 4, '\0');
  seeds.push_back(state);
  return seeds;
}

// Whole values take the place of a part of the input, which libFuzzer's words are too short for.
void splice_pickle(std::string& input, std::string_view other, Choices& choices) {
  static const std::vector<std::string> values = pickled_values();
  constexpr const char* kJoins[] = {"", "", "a", "\x86", "b", "\x85R", "Ns", "0", "q\1"};
  const size_t at = choices.below(input.size() + 1), start = choices.below(other.size() + 1);
  switch (choices.below(8)) {
    case 0: input.insert(at, choices.among(values) + choices.among(kJoins)); break;
    case 1: input.insert(input.size() - !input.empty(), choices.among(values) + choices.among(kJoins)); break;
    case 2: input.replace(at, choices.below(12), other.substr(start, choices.below(64))); break;
    case 3: input.erase(at, choices.below(12)); break;
    case 4: input.replace(at, 1, 1, static_cast<char>(choices.below(256))); break;
    case 5: input.replace(at, 1, 1, choices.among(std::string_view("()]}NKRbQetu0\x85\x86\x88\x89"))); break;
    default: {
      constexpr int64_t kNumbers[] = {0, 1, 2, 3, -1, 6, 12, 13, 48, INT64_MAX, INT64_MIN, int64_t{1} << 57};
      const size_t number = input.find("\x8A\x08", at);
      if (number != std::string::npos) input.replace(number, 10, pickled::integer(choices.among(kNumbers)));
    }
  }
}

const Registered kPickle({.name = "pickle",
                          .seeds = pickles,
                          .run = load_pickle,
                          .words = {"h\1", "q\1", "\x85R", "PK\6\6", "PK\6\7", "\xFF\xFF\xFF\xFF", "Double", "Long"},
                          .mutate = splice_pickle});

// NumPy

void load_array(std::string_view input) {
  if (input.empty()) return;
  const std::string rest(input.substr(1)), npy = npy_of(rest, data());
  const Member member{"a.npy", npy};
  loaded(input[0] == kWholeFile  ? rest
         : input[0] == kStored   ? zip_of({member, {"b/c.npy", npy}})
         : input[0] == kDeflated ? zip_of({deflated(member)})
                                 : npy);
}

std::vector<std::string> arrays() {
  std::vector<std::string> seeds;
  for (const char* header : {"{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }\n",
                             R"({"shape":(1L,3L),"fortran_order":True,"descr":">c16"})",
                             "{'descr': '|b1', 'fortran_order': True, 'shape': (2, 3, 8)}"}) {
    for (const char kind : {kHeader, kStored, kDeflated}) seeds.push_back(str(kind, header));
    seeds.push_back(kWholeFile + zip_of({deflated({"a.npy", npy_of(header, data())})}));
  }
  for (const FileFormat format : {FileFormat::npy, FileFormat::npz}) {
    for (const Tensor& tensor : {arange(3), ones({}), ones({0, 2})})
      seeds.push_back(kWholeFile + saved(tensor, format));
  }
  return seeds;
}

const Registered kNpy({.name = "npy",
                       .seeds = arrays,
                       .run = load_array,
                       .words = {"'shape':", "'descr':", "'fortran_order':", "True", "False", "()", "0,", "1,1,1,1,",
                                 "-1", "4294967296,", "9223372036854775807", "576460752303423487", "'>f2'", "'|O'",
                                 "'<i8'", "PK\6\6", "PK\6\7", "\xFF\xFF\xFF\xFF"},
                       .max_bytes = 1024});

// safetensors

// As many bytes as the header asks for.
std::string data_for(const std::string& header) {
  uint64_t count = 0;
  for (const JsonSpan& span : spans_of(header)) {
    if (span.key == "data_offsets") count = std::max<uint64_t>(count, std::strtoull(&header[span.begin], nullptr, 10));
  }
  return data(std::min<uint64_t>(count, 1024));
}

// In an index "@" stands for the name of a shard that exists. No other name leads to a file.
void load_index(std::string index) {
  static const std::string shard_bytes = saved(std::tuple(ones(2), arange(3)), FileFormat::safetensors);
  const File shard("-shard", shard_bytes);
  for (const JsonSpan& span : spans_of(index)) {
    const std::string_view value = std::string_view(index).substr(span.begin, span.end - span.begin);
    if (value.starts_with('"') && value != R"("@")" && value != R"("../@")" && !value.starts_with("\"@-")) return;
  }
  for (size_t at = 0; (at = index.find('@', at)) != std::string::npos;) index.replace(at, 1, shard.name);
  touch(checked([&] { return load(File("-index", index).path()); }));
}

void load_header(std::string_view input) {
  const std::string text(input);
  if (!text.starts_with('{')) {
    loaded(text);
  } else if (text.find("weight_map") != std::string::npos) {
    load_index(text);
  } else {
    saved(loaded(safetensors_of(text, data_for(text))), FileFormat::safetensors);
  }
}

std::vector<std::string> headers() {
  const std::string file = saved(std::tuple(ones({2, 3}), arange(3), ones({}, kBool)), FileFormat::safetensors);
  return {
      file, file.substr(8, file.rfind('}', file.size() - 50) - 7),
      R"({"\u00e9\n":{"dtype":"BF16","shape":[0,4],"data_offsets":[0,0],"more":[1.5,null,{}]}})",
      R"({"b":{"dtype":"C64","shape":[1],"data_offsets":[1,9]},"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]}})",
      R"({"metadata":{"total_size":32},"weight_map":{"0":"@","1":"@"}})"};
}

const Registered kSafetensors({.name = "safetensors",
                               .seeds = headers,
                               .run = load_header,
                               .words = {R"("__metadata__":)", R"("F16")", R"("BOOL")", R"("F8_E4M3")", R"("../@")",
                                         "\\u0000", "\\ud800", "[[[[[[[[", "1,1,1,1,", "18446744073709551615"},
                               .mutate = [](std::string& input, std::string_view other, Choices& choices) {
                                 mutate_json(input, other, choices, {"shape", "data_offsets", "dtype"});
                               }});

}  // namespace
}  // namespace wick::fuzz
