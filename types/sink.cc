#include "types/sink.h"

#include "types/result_writer.h"

namespace tq {

std::unique_ptr<ResultWriter> Sink::row_writer(ByteWriter& /*out*/) const { return nullptr; }

}  // namespace tq
