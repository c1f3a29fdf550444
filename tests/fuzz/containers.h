// Puts any bytes into the containers that the parsers open first, so that no checksum or length stands in the way.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wick::fuzz {

inline std::string little_endian(uint64_t number, size_t width) {
  return {reinterpret_cast<const char*>(&number), width};
}

struct Member {
  std::string name, bytes;
  uint64_t inflated_bytes = 0;  // Not 0 if the bytes are compressed.
};

// As one block that is merely stored, which takes up to 65,535 bytes.
inline Member deflated(const Member& member) {
  const size_t count = member.bytes.size();
  if (count == 0) return member;
  return {member.name, '\1' + little_endian(count, 2) + little_endian(~count, 2) + member.bytes, count};
}

// Its checksums are zero, which stands for none.
inline std::string zip_of(const std::vector<Member>& members) {
  std::string file, directory;
  for (const auto& [name, bytes, inflated_bytes] : members) {
    const std::string fields = little_endian(20, 4) + little_endian(inflated_bytes != 0 ? 8 : 0, 2) +
                               std::string(8, '\0') + little_endian(bytes.size(), 4) +
                               little_endian(inflated_bytes != 0 ? inflated_bytes : bytes.size(), 4) +
                               little_endian(name.size(), 4);
    directory.append("PK\1\2").append(little_endian(20, 2)).append(fields).append(10, '\0');
    directory.append(little_endian(file.size(), 4)).append(name);
    file.append("PK\3\4").append(fields).append(name).append(bytes);
  }
  const std::string count = little_endian(members.size(), 2);
  return file + directory + "PK\5\6" + little_endian(0, 4) + count + count + little_endian(directory.size(), 4) +
         little_endian(file.size(), 6);
}

inline std::string npy_of(const std::string& header, const std::string& data = "") {
  return std::string("\x93NUMPY\2") + '\0' + little_endian(header.size(), 4) + header + data;
}

inline std::string safetensors_of(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

// Pieces of a pickle.
namespace pickled {

inline std::string text(const std::string& characters) {
  return 'X' + little_endian(characters.size(), 4) + characters;
}
inline std::string integer(int64_t value) { return "\x8A\x08" + little_endian(value, 8); }
inline std::string tuple(const std::string& items) { return '(' + items + 't'; }
inline std::string global(const std::string& module, const std::string& name) {
  return 'c' + module + '\n' + name + '\n';
}
inline std::string call(const std::string& module, const std::string& name, const std::string& arguments) {
  return global(module, name) + tuple(arguments) + 'R';
}
inline std::string storage(const std::string& type, const std::string& key, int64_t numel,
                           const std::string& part = "") {
  return tuple(text("storage") + global("torch", type) + text(key) + text("cpu") + integer(numel) + part) + 'Q';
}
// Of one dimension. `more` follows the hooks.
inline std::string tensor(const std::string& storage, int64_t size, const std::string& more = "", int version = 2) {
  return call("torch._utils", "_rebuild_tensor_v" + std::to_string(version),
              storage + integer(0) + tuple(integer(size)) + tuple(integer(1)) + "\x89}" + more);
}

}  // namespace pickled
}  // namespace wick::fuzz
