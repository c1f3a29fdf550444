// Loading oneDNN, and lending it wick's threads.
#include "onednn/library.h"

#include <dlfcn.h>
#include <wick/base/parallel.h>

#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>

#include "base/shared_library.h"
#include "core/host_memory.h"
#include "onednn/onednn.h"

namespace wick::onednn {
namespace {

class Threads final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  int get_num_threads() const override { return count_; }
  bool get_in_parallel() const override { return in_parallel_region(); }
  uint64_t get_flags() const override { return 0; }
  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    wick::parallel_for(0, count, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) task(static_cast<int>(i), count);
    });
  }
  // Older versions of the interface lack it.
  void wait() {}  // NOLINT(modernize-use-override)

 private:
  int count_ = wick::get_num_threads();
};

// oneDNN may bring a newer copy of the C++ runtime. The two share the numbers of their locale facets, so its streams
// crash unless it binds to the copy that is already there, which a Python module would keep to itself.
void expose_cxx_runtime() { dlopen("libstdc++.so.6", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL); }

Library load() {
  expose_cxx_runtime();
  const SharedLibrary file("oneDNN's threadpool build, which the mkldnn layout needs", WICK_ONEDNN_SONAME, RTLD_NOW);
  Library loaded{};
#define WICK_FIND(name) loaded.name = reinterpret_cast<decltype(loaded.name)>(file.find("dnnl_" #name));
  WICK_FOR_EACH_ONEDNN_FUNCTION(WICK_FIND)
#undef WICK_FIND
  WICK_CHECK(
      loaded.engine_create(&loaded.engine, dnnl_cpu, 0) == dnnl_success &&
          loaded.primitive_attr_create(&loaded.attributes) == dnnl_success &&
          loaded.primitive_attr_set_scratchpad_mode(loaded.attributes, dnnl_scratchpad_mode_user) == dnnl_success,
      "the mkldnn layout needs oneDNN, which cannot start");
  return loaded;
}

}  // namespace

const Library& library() {
  static const Library loaded = load();
  return loaded;
}

void require() { library(); }

void check(dnnl_status_t status, const char* action) {
  WICK_CHECK_WITH(OutOfMemoryError, status != dnnl_out_of_memory, "oneDNN has no memory to ", action);
  WICK_CHECK(status == dnnl_success, "oneDNN cannot ", action, ": ", library().status2str(status));
}

Primitive::Primitive(Owned<dnnl_primitive_desc> descriptor) : descriptor_(std::move(descriptor)) {
  dnnl_primitive_t primitive = nullptr;
  check(library().primitive_create(&primitive, descriptor_.get()), "create a primitive");
  primitive_.reset(primitive);
}

const_dnnl_memory_desc_t Primitive::format_of(int role) const {
  return library().primitive_desc_query_md(descriptor_.get(), dnnl_query_exec_arg_md, role);
}

void Primitive::run(ArrayRef<Argument> arguments) const {
  constexpr int kMaxArguments = 8;
  const Library& dnnl = library();
  Owned<dnnl_memory> memories[kMaxArguments];
  dnnl_exec_arg_t bound[kMaxArguments];
  int count = 0;
  const auto bind = [&](int role, const void* data) {
    bound[count].arg = role;
    check(dnnl.memory_create(&bound[count].memory, format_of(role), dnnl.engine, const_cast<void*>(data)),
          "wrap memory");
    memories[count].reset(bound[count].memory);
    ++count;
  };
  for (const Argument& argument : arguments) {
    if (argument.data != nullptr) bind(argument.role, argument.data);
  }
  const size_t scratch_bytes = dnnl.memory_desc_get_size(format_of(DNNL_ARG_SCRATCHPAD));
  const Scratch<std::byte> scratchpad(static_cast<int64_t>(scratch_bytes));
  if (scratch_bytes > 0) bind(DNNL_ARG_SCRATCHPAD, scratchpad.data());

  Threads threads;
  dnnl_stream_t stream = nullptr;
  check(dnnl.threadpool_interop_stream_create(&stream, dnnl.engine, &threads), "create a stream");
  const Owned<dnnl_stream> owned_stream(stream);
  check(dnnl.primitive_execute(primitive_.get(), stream, count, bound), "run a primitive");
}

}  // namespace wick::onednn
