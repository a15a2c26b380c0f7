// Lets a C library allocate from a Heap. `heap` is the library's opaque pointer. They act as malloc() and its like do.
#pragma once

#include <exception>

#include "base/bytes.h"
#include "base/heap.h"

namespace tq {

// Each block has its size before it.
constexpr size_t kCBlockHeader = 16;

inline void* c_allocate(size_t size, void* heap) noexcept {
  try {
    size = round_up(size + kCBlockHeader, kCBlockHeader);
    auto* block = static_cast<uint8_t*>(static_cast<Heap*>(heap)->take(size));
    store(block, size);
    return block + kCBlockHeader;
  } catch (const std::exception&) {
    return nullptr;
  }
}

inline size_t c_block_size(const void* block) {
  return load<size_t>(static_cast<const uint8_t*>(block) - kCBlockHeader) - kCBlockHeader;
}

inline void c_free(void* block, void* heap) noexcept {
  if (!block) return;
  static_cast<Heap*>(heap)->give_back(static_cast<uint8_t*>(block) - kCBlockHeader,
                                      c_block_size(block) + kCBlockHeader);
}

}  // namespace tq
