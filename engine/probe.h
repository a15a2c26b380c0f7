// For the engine's own use: a run whose results go elsewhere than its outputs, and which tells more of itself.
#pragma once

#include <vector>

#include "plan/profile.h"
#include "types/sink.h"

namespace tq {

struct Probe {
  std::vector<Sink*> sinks;  // one for each result
  Profile profile;
};

}  // namespace tq
