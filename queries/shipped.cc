#include "queries/shipped.h"

namespace tq {

std::span<const ShippedQuery> shipped_queries() {
  static constexpr ShippedQuery kQueries[] = {
#include "shipped_queries.inc"
  };
  return kQueries;
}

std::span<const ShippedQuery> released_queries() {
  static constexpr ShippedQuery kQueries[] = {
#include "released_queries.inc"
  };
  return kQueries;
}

}  // namespace tq
