// All of LibTorch's API that wick has.
#pragma once

#include <ATen/ATen.h>
#include <torch/fft.h>

// Programs come to rely on what LibTorch's headers include.
#include <fstream>
#include <set>
#include <unordered_set>
