// The names at::Tensor and torch::Tensor, without their definition.
#pragma once

#include <c10/namespaces.h>
#include <wick/forward.h>
