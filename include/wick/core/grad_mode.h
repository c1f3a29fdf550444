// The per-thread switches that say whether ops may be recorded for gradients.
#pragma once

#include <wick/base/macros.h>

namespace wick {

struct WICK_API GradMode {
  static bool is_enabled();
  static void set_enabled(bool enabled);
};

class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) { GradMode::set_enabled(enabled); }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode() { GradMode::set_enabled(previous_); }

 private:
  bool previous_ = GradMode::is_enabled();
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

// Tensors made in this mode are ordinary ones: wick has no bookkeeping that would be worth skipping.
class WICK_API InferenceMode {
 public:
  InferenceMode(bool enabled = true);
  ~InferenceMode();
  static bool is_enabled();

 private:
  AutoGradMode grad_mode_;
  bool previous_;
};

}  // namespace wick
