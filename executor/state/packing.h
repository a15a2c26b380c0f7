// Packs the arrays of a frame for the disk. The words at one place in the cells mostly differ only in their low bytes,
// as times, counts, ports and IPv4 addresses do. So the rest is stored once, and the few words that differ in more are
// listed apart. That saves about as much as a general compressor would, in a tenth of the time.
#pragma once

#include <string>

#include "base/bytes.h"

namespace tq {

// `count` is at most kBatchCapacity. Cells whose `width` is no multiple of 8 are stored once if all are equal.
void pack_cells(const void* cells, size_t width, size_t count, std::string& out);
void unpack_cells(Bytes& in, void* cells, size_t width, size_t count);

}  // namespace tq
