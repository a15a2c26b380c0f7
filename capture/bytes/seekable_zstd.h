// zstd's seekable format: independent frames, then a skippable frame that lists their sizes. Threads decompress such a
// file in parallel. `tq pack` puts its index in one more skippable frame, the last in the list.
#pragma once

#include <vector>

#include "capture/bytes/blocks.h"

namespace tq {

// Null if the file is not in that format, or its frames are too large to decompress whole.
std::shared_ptr<Blocks> open_seekable_zstd(const std::shared_ptr<InputFile>& file, InputMemory& input_memory,
                                           Report& report);

struct FrameSizes {
  uint32_t stored = 0;
  uint32_t plain = 0;
};

// What follows the frames of a packed file.
std::string seekable_zstd_trailer(std::vector<FrameSizes> frames, std::string_view index);

}  // namespace tq
