// Decompression on another thread, while the query runs.
#pragma once

#include "capture/bytes/blocks.h"

namespace tq {

// Loads up to `depth` blocks of `inner`, which cannot seek and reads `file`, ahead of the reader.
std::shared_ptr<Blocks> read_ahead(std::shared_ptr<Blocks> inner, std::shared_ptr<InputFile> file, size_t depth,
                                   InputMemory& input_memory);

}  // namespace tq
