// A result as record batches in memory, handed over through Arrow's C data interface.
#pragma once

#include "base/arrow_abi.h"
#include "output/destination.h"

namespace tq {

// Owns both structures, and must release them.
using BatchReceiver = std::function<void(ArrowSchema schema, ArrowArray array)>;

// `receive` is called at least once, so that even an empty result has a schema.
std::unique_ptr<SinkDestination> open_export_sink(Schema schema, size_t memory, BatchReceiver receive);

}  // namespace tq
