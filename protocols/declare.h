// What a protocol's file needs to declare its fields and the functions behind them.
#pragma once

#include <array>

#include "functions/lift.h"
#include "protocols/decode/digest_fields.h"
#include "protocols/decode/layers.h"
#include "types/list_writer.h"
#include "types/protocol.h"

namespace tq {

inline std::optional<Bytes> unless_empty(Bytes bytes) { return bytes.empty() ? std::nullopt : std::optional(bytes); }

// Gathers the values of a field that repeats.
template <class T>
class ListBuilder {
 public:
  explicit ListBuilder(Arena& arena) : arena_(arena) {}
  void add(const T& cell) {
    if (size_ == 0 || (size_ >= 4 && std::has_single_bit(size_))) {
      T* larger = arena_.array<T>(std::max<size_t>(4, size_ * 2));
      std::copy_n(cells_, size_, larger);
      cells_ = larger;
    }
    cells_[size_++] = cell;
  }
  // A null keeps the list aligned with others of the same records.
  void add_null() {
    nulls_.push_back(size_);
    add(T{});
  }
  // Null if there are none.
  std::optional<List> finish() const {
    if (size_ == 0) return std::nullopt;
    if (nulls_.empty()) return List{cells_, size_};
    ListWriter list(size_, sizeof(T), arena_);
    for (size_t i = 0; i < size_; ++i) list.add(cells_ + i, std::ranges::binary_search(nulls_, i));
    return list.finish();
  }

 private:
  Arena& arena_;
  T* cells_ = nullptr;
  size_t size_ = 0;
  std::vector<size_t> nulls_;
};

// A field that is computed whether or not the packet has it, so that there is no branch to mispredict.
template <class T>
struct Speculated {
  T value;  // zero unless present
  bool present;
};

template <class T>
Speculated<T> only_if(bool present, const T& value) {
  auto words = std::bit_cast<std::array<uint64_t, sizeof value / 8>>(value);
#pragma GCC unroll 8
  for (uint64_t& word : words) word &= -uint64_t{present};
  return {std::bit_cast<T>(words), present};
}

// A kernel from a lambda that takes a packet and gives a cell or a Speculated one.
template <class F>
Kernel packet_kernel(F field) {
  return [field](const Call& call, ColumnBuffer& out) __attribute__((flatten)) {
    const Column& column = call.args[0];
    const auto write = [read = field, packets = column.as<Packet>(), cells = out.as<uint64_t>(),
                        nulls = out.nulls()](size_t row) {
      auto cell = read(packets[row]);
      if constexpr (std::is_arithmetic_v<decltype(cell)>) {
        cells[row] = cell;
      } else {
        reinterpret_cast<decltype(cell.value)*>(cells)[row] = cell.value;
        nulls[row] = !cell.present;
      }
    };
    constexpr bool kAlwaysPresent = std::is_arithmetic_v<std::invoke_result_t<F, Packet>>;
    out.set_never_null(kAlwaysPresent && !column.may_be_null());
    if (column.may_be_null()) {
      for (const Row row : call.rows) {
        out.nulls()[row] = 0;
        column.nulls[row] ? out.set_null(row) : write(row);
      }
    } else if (is_contiguous(call.rows)) {
      const size_t end = call.rows.back() + size_t{1};
      for (size_t row = call.rows.front(); row < end; ++row) write(row);
    } else {
      for (const Row row : call.rows) write(row);
    }
  };
}

// Registers `name(packet)`.
template <class F>
bool define_packet_field(const char* name, Type result, F field, unsigned bits = 64, float cost = 1,
                         Reach reach = Reach::Headers) {
  return define_kernel(name, "", {kPacket}, result, packet_kernel(field), {bits, cost, reach});
}

// The same for a field that a digest can give too.
bool define_digested_field(const char* name, Type result, Kernel for_packets, DigestForm for_digests, Traits traits);
template <class F>
bool define_packet_field(const char* name, Type result, F field, DigestForm for_digests, unsigned bits = 64,
                         float cost = 1, Reach reach = Reach::Headers) {
  return define_digested_field(name, result, packet_kernel(field), std::move(for_digests), {bits, cost, reach});
}

// Registers `name(packet)`: the bytes from the IP or transport header that a bit of Layers::flags stands for.
bool define_flagged_header(const char* name, uint8_t flag);
// Registers `name(packet)`: the bytes from the transport header, if `proto` names it.
bool define_transport_header(const char* name, uint8_t proto);

}  // namespace tq
