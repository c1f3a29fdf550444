// GPUs, streams and their memory. The API is the same in a build without CUDA, where no device is ever available.
#pragma once

#include <wick/cuda/device.h>
#include <wick/cuda/memory.h>
#include <wick/cuda/stream.h>
