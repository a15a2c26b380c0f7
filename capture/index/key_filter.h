// A Bloom filter of the keys in one stretch, in its stored form. It never denies a key that was added.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace tq {

// The keys must be distinct. The filter takes no more than `room` bytes: with many keys, it errs more often instead.
std::string make_key_filter(std::span<const uint64_t> keys, size_t room);

// Any bytes are a filter. One too short to hold a bit may have every key.
bool filter_may_hold(std::string_view filter, uint64_t key);

}  // namespace tq
