// oneDNN's C functions, found at run time, and the running of a primitive on wick's threads.
#pragma once

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/dnnl/dnnl_threadpool.h>
#include <wick/base/array_ref.h>

#include <memory>

namespace wick::onednn {

#define WICK_FOR_EACH_ONEDNN_FUNCTION(X)       \
  X(convolution_forward_primitive_desc_create) \
  X(engine_create)                             \
  X(memory_create)                             \
  X(memory_desc_create_with_strides)           \
  X(memory_desc_create_with_tag)               \
  X(memory_desc_destroy)                       \
  X(memory_desc_equal)                         \
  X(memory_desc_get_size)                      \
  X(memory_destroy)                            \
  X(primitive_attr_create)                     \
  X(primitive_attr_set_scratchpad_mode)        \
  X(primitive_create)                          \
  X(primitive_desc_destroy)                    \
  X(primitive_desc_query)                      \
  X(primitive_desc_query_md)                   \
  X(primitive_destroy)                         \
  X(primitive_execute)                         \
  X(reorder_primitive_desc_create)             \
  X(status2str)                                \
  X(stream_destroy)                            \
  X(threadpool_interop_set_max_concurrency)    \
  X(threadpool_interop_stream_create)

struct Library {
#define WICK_DECLARE(name) decltype(&dnnl_##name) name;
  WICK_FOR_EACH_ONEDNN_FUNCTION(WICK_DECLARE)
#undef WICK_DECLARE

  dnnl_engine_t engine;
  // Asks for a scratchpad from the caller, without which two threads cannot run one primitive.
  dnnl_primitive_attr_t attributes;
};

// Throws if it cannot be loaded.
const Library& library();

void check(dnnl_status_t status, const char* action);

struct Destroy {
  void operator()(dnnl_memory_t memory) const { library().memory_destroy(memory); }
  void operator()(dnnl_memory_desc_t descriptor) const { library().memory_desc_destroy(descriptor); }
  void operator()(dnnl_primitive_t primitive) const { library().primitive_destroy(primitive); }
  void operator()(dnnl_primitive_desc_t descriptor) const { library().primitive_desc_destroy(descriptor); }
  void operator()(dnnl_stream_t stream) const { library().stream_destroy(stream); }
};
template <class T>
using Owned = std::unique_ptr<T, Destroy>;

class Primitive {
 public:
  struct Argument {
    int role;  // Such as DNNL_ARG_SRC.
    const void* data;
  };

  explicit Primitive(Owned<dnnl_primitive_desc> descriptor);

  const_dnnl_memory_desc_t format_of(int role) const;
  // Arguments whose data is null are left out.
  void run(ArrayRef<Argument> arguments) const;

 private:
  Owned<dnnl_primitive_desc> descriptor_;
  Owned<dnnl_primitive> primitive_;
};

}  // namespace wick::onednn
