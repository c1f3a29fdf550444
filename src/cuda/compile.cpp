// From source text to machine code, by way of NVRTC or the disk cache.
#include "cuda/compile.h"

#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <wick/base/error.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "cuda/disk_cache.h"
#include "cuda/library.h"
#include "cuda/sources.h"

#define WICK_NVRTC(function, ...) check(WICK_IMPORTED(nvrtc, function)(__VA_ARGS__), #function)

namespace wick::cuda {
namespace {

const Library& nvrtc() {
  static const auto* library =
      new Library("NVRTC, which compiles wick's CUDA kernels", str("libnvrtc.so.", CUDA_VERSION / 1000));
  return *library;
}

void check(nvrtcResult result, const char* function) {
  WICK_CHECK(result == NVRTC_SUCCESS, function, " failed: ", WICK_IMPORTED(nvrtc, nvrtcGetErrorString)(result));
}

// Returns NVRTC's version.
std::string start_nvrtc() {
  int major = 0, minor = 0;
  WICK_NVRTC(nvrtcVersion, &major, &minor);
  // NVRTC opens its builtins by name, and does not look beside itself.
  if (Dl_info self{}; dladdr(nvrtc().find("nvrtcVersion"), &self) != 0) {
    const std::string_view path = self.dli_fname;
    dlopen(str(path.substr(0, path.rfind('/') + 1), "libnvrtc-builtins.so.", major, ".", minor).c_str(), RTLD_LAZY);
  }
  return str("NVRTC ", major, ".", minor);
}

struct Headers {
  std::vector<const char*> names, texts;

  // Adds the embedded files that the text includes, directly or not.
  void add_included_by(std::string_view text) {
    constexpr std::string_view kDirective = "#include ";
    for (size_t at = text.find(kDirective); at != std::string_view::npos; at = text.find(kDirective, at + 1)) {
      const size_t start = at + kDirective.size() + 1;
      const std::string_view name = text.substr(start, text.find_first_of("\">", start) - start);
      for (const SourceFile& file : embedded_sources()) {
        if (file.name != name || std::find(names.begin(), names.end(), file.name) != names.end()) continue;
        names.push_back(file.name);
        texts.push_back(file.text);
        add_included_by(file.text);
      }
    }
  }
};

std::string run_nvrtc(const std::string& text, const Headers& headers, ArrayRef<const char*> options) {
  nvrtcProgram program = nullptr;
  WICK_NVRTC(nvrtcCreateProgram, &program, text.c_str(), "kernel.cu", static_cast<int>(headers.names.size()),
             headers.texts.data(), headers.names.data());
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            WICK_IMPORTED(nvrtc, nvrtcDestroyProgram));
  size_t size = 0;
  if (WICK_IMPORTED(nvrtc, nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data()) !=
      NVRTC_SUCCESS) {
    WICK_NVRTC(nvrtcGetProgramLogSize, program, &size);
    std::string log(size, '\0');
    WICK_NVRTC(nvrtcGetProgramLog, program, log.data());
    WICK_THROW(Error, "cannot compile a CUDA kernel:\n", text, log.c_str());
  }
  WICK_NVRTC(nvrtcGetCUBINSize, program, &size);
  std::string cubin(size, '\0');
  WICK_NVRTC(nvrtcGetCUBIN, program, cubin.data());
  return cubin;
}

}  // namespace

std::string compile(const std::string& program, int architecture) {
  static const auto* version = new std::string(start_nvrtc());
  const std::string target = str("--gpu-architecture=sm_", architecture);
  // As on the CPU, a product is fused only where the code says fma.
  std::vector<const char*> options{target.c_str(), "--std=c++20", "--device-as-default-execution-space",
                                   "--fmad=false"};
  if (CUDA_VERSION >= 13000) options.push_back("--no-cache");  // NVRTC would keep a second copy, through the driver.
  Headers headers;
  headers.add_included_by(program);

  std::string key = *version + program;
  for (const char* option : options) key += option;
  for (const char* text : headers.texts) key += text;
  key = digest(key);
  if (std::optional<std::string> cached = read_cached(key)) return *std::move(cached);
  std::string cubin = run_nvrtc(program, headers, options);
  write_cached(key, cubin);
  return cubin;
}

}  // namespace wick::cuda
