// The per-thread gradient switches.
#include <wick/core/grad_mode.h>

#include <utility>

namespace wick {
namespace {
constinit thread_local bool grad_enabled = true;
constinit thread_local bool inference_enabled = false;
}  // namespace

bool GradMode::is_enabled() { return grad_enabled; }
void GradMode::set_enabled(bool enabled) { grad_enabled = enabled; }

InferenceMode::InferenceMode(bool enabled)
    : grad_mode_(!enabled), previous_(std::exchange(inference_enabled, enabled)) {}
InferenceMode::~InferenceMode() { inference_enabled = previous_; }
bool InferenceMode::is_enabled() { return inference_enabled; }

}  // namespace wick
