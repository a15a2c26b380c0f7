#include "optimizer/optimize.h"

namespace tq {

void optimize(Graph& /*graph*/, const std::vector<std::string>& /*disabled_passes*/) {}

}  // namespace tq
