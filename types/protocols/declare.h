// What a protocol's file needs to declare its fields and the functions behind them.
#pragma once

#include <array>

#include "types/functions/lift.h"
#include "types/protocol.h"
#include "types/protocols/layers.h"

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
  // Null if there are none.
  std::optional<List> finish() const { return size_ ? std::optional(List{cells_, size_}) : std::nullopt; }

 private:
  Arena& arena_;
  T* cells_ = nullptr;
  size_t size_ = 0;
};

// A field that is computed whether or not the packet has it, so that there is no branch to mispredict.
template <class T>
struct Speculated {
  T value;
  bool present;
};

// Registers `name(packet)` from a lambda that gives a cell or a Speculated one.
template <class F>
bool define_packet_field(const char* name, Type result, F field, unsigned bits = 64, float cost = 1,
                         Reach reach = Reach::Headers) {
  const auto kernel = [field](const Call& call, ColumnBuffer& out) {
    const F read = field;
    const Column& column = call.args[0];
    const auto* packets = column.as<Packet>();
    auto* cells = out.as<uint64_t>();
    uint8_t* nulls = out.nulls();
    const auto write = [=](size_t row) {
      const auto cell = read(packets[row]);
      if constexpr (std::is_arithmetic_v<decltype(cell)>) {
        cells[row] = cell;
      } else {
        constexpr size_t kWords = sizeof cell.value / 8;
        const auto words = std::bit_cast<std::array<uint64_t, kWords>>(cell.value);
        const uint64_t keep = -uint64_t{cell.present};
#pragma GCC unroll 8
        for (size_t i = 0; i < kWords; ++i) cells[row * kWords + i] = words[i] & keep;
        nulls[row] = !cell.present;
      }
    };
    constexpr bool kAlwaysPresent = std::is_arithmetic_v<std::invoke_result_t<F, Packet>>;
    out.set_never_null(kAlwaysPresent && !column.may_be_null());
    if (!column.may_be_null()) {
      for (const Row row : call.rows) write(row);
      return;
    }
    for (const Row row : call.rows) {
      nulls[row] = 0;
      column.nulls[row] ? out.set_null(row) : write(row);
    }
  };
  return define_kernel(name, "", {kPacket}, result, kernel, {bits, cost, reach});
}

// Registers `name(packet)`: the bytes from the transport header, if `proto` names it.
bool define_transport_header(const char* name, uint8_t proto);

}  // namespace tq
