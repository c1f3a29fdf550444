// All of LibTorch's API that wick has.
#pragma once

#include <ATen/ATen.h>
#include <torch/fft.h>
#include <torch/library.h>
#include <wick/nn/functional.h>
#include <wick/ops/special.h>

// Programs come to rely on what LibTorch's headers include.
#include <fstream>
#include <set>
#include <unordered_set>

namespace torch::nn {
using namespace wick::nn;
}
