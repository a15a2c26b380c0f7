#include "executor/state/packing.h"

#include <array>
#include <bit>

#include "types/cell_ops.h"
#include "types/column.h"

namespace tq {
namespace {

constexpr uint64_t low_bytes(size_t size) { return size == 8 ? ~uint64_t{0} : (uint64_t{1} << 8 * size) - 1; }

// What a word that does not fit takes: its row and itself.
constexpr size_t kExceptionBytes = sizeof(Row) + 8;

struct Plan {
  uint64_t base;
  size_t size;  // of what is stored for each word
};

// The cheapest for a sample of the words.
Plan plan_words(const char* words, size_t stride, size_t count) {
  constexpr size_t kSamples = 16;
  const auto sample = [=](size_t i) { return load<uint64_t>(words + (count - 1) * i / (kSamples - 1) * stride); };
  // The median of three is seldom an exception.
  const uint64_t base = std::max(std::min(sample(4), sample(8)), std::min(std::max(sample(4), sample(8)), sample(12)));
  std::array<size_t, 9> needing{};
  for (size_t i = 0; i < kSamples; ++i) ++needing[(std::bit_width(sample(i) ^ base) + 7) / 8];
  Plan best{base, 8};
  size_t least_cost = 8 * kSamples;
  for (size_t size = 8, exceptions = 0; size-- > 0;) {
    exceptions += needing[size + 1];
    const size_t cost = size * kSamples + exceptions * kExceptionBytes;
    if (cost < least_cost) best.size = size;
    least_cost = std::min(least_cost, cost);
  }
  return best;
}

// The base follows the words' low bytes, so that a whole word can be loaded at the last of them.
void pack_words(const char* words, size_t stride, size_t count, std::string& out) {
  const auto [base, size] = plan_words(words, stride, count);
  const uint64_t high = ~low_bytes(size);
  char packed[kBatchCapacity * 8 + 8];
  Row exceptions[kBatchCapacity];
  size_t exception_count = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) {
    const auto word = load<uint64_t>(words + i * stride);
    store(packed + i * size, word);
    exceptions[exception_count] = static_cast<Row>(i);
    exception_count += ((word ^ base) & high) != 0;
  }
  out += static_cast<char>(size);
  write_varint(exception_count, out);
  out.append(packed, count * size);
  out.append(reinterpret_cast<const char*>(&base), sizeof base);
  out.append(reinterpret_cast<const char*>(exceptions), exception_count * sizeof(Row));
  for (size_t i = 0; i < exception_count; ++i) store(packed + i * 8, load<uint64_t>(words + exceptions[i] * stride));
  out.append(packed, exception_count * 8);
}

void unpack_words(Bytes& in, uint8_t* words, size_t stride, size_t count) {
  const size_t size = read_bytes(in, 1)[0];
  const size_t exception_count = read_varint(in);
  const uint8_t* packed = read_bytes(in, count * size).data;
  const uint64_t low = low_bytes(size);
  const uint64_t high = load<uint64_t>(read_bytes(in, 8).data) & ~low;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) store(words + i * stride, high | (load<uint64_t>(packed + i * size) & low));
  const uint8_t* rows = read_bytes(in, exception_count * sizeof(Row)).data;
  const uint8_t* exceptions = read_bytes(in, exception_count * 8).data;
  for (size_t i = 0; i < exception_count; ++i)
    store(words + load<Row>(rows + i * sizeof(Row)) * stride, load<uint64_t>(exceptions + i * 8));
}

}  // namespace

void pack_cells(const void* cells, size_t width, size_t count, std::string& out) {
  if (count == 0) return;
  const auto* bytes = static_cast<const char*>(cells);
  if (width % 8) {
    const bool is_uniform = std::memcmp(bytes, bytes + width, (count - 1) * width) == 0;
    out += static_cast<char>(is_uniform);
    out.append(bytes, (is_uniform ? 1 : count) * width);
    return;
  }
  for (size_t offset = 0; offset < width; offset += 8) pack_words(bytes + offset, width, count, out);
}

void unpack_cells(Bytes& in, void* cells, size_t width, size_t count) {
  if (count == 0) return;
  auto* bytes = static_cast<uint8_t*>(cells);
  if (width % 8) {
    const size_t saved = read_bytes(in, 1)[0] ? 1 : count;
    std::memcpy(bytes, read_bytes(in, saved * width).data, saved * width);
    if (width == 1) return void(std::memset(bytes + saved, bytes[0], count - saved));
    for (size_t i = saved; i < count; ++i) std::memcpy(bytes + i * width, bytes, width);
    return;
  }
  for (size_t offset = 0; offset < width; offset += 8) unpack_words(in, bytes + offset, width, count);
}

}  // namespace tq
