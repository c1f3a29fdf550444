// LibTorch's three namespaces. They are real ones, since users reopen them, and each names wick's entities.
#pragma once

namespace wick {}

namespace c10 {
using namespace wick;
}
namespace at {
using namespace c10;
}
namespace torch {
using namespace at;
}
namespace caffe2 {
using namespace wick;
}
