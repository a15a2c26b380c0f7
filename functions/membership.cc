// The operator `in`. A constant list becomes a bitmap, a hash set or a sorted array of address ranges.
#include <memory>

#include "base/hash.h"
#include "functions/compare.h"
#include "functions/list_tests.h"
#include "functions/numbers.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

// The addresses that lie in any of some nets.
class NetSet {
 public:
  explicit NetSet(std::span<const Net> nets) : nets_(nets.begin(), nets.end()) {
    // Nets nest or are disjoint, so those that no other contains are enough.
    std::ranges::sort(nets_);
    const auto holds = [](const Net& a, const Net& b) { return a.contains(b.base); };
    nets_.erase(std::unique(nets_.begin(), nets_.end(), holds), nets_.end());
  }
  bool contains(const Net& net) const {
    const auto after = std::ranges::upper_bound(nets_, net.base, {}, &Net::base);
    return after != nets_.begin() && after[-1].contains(net.base) && after[-1].bits <= net.bits;
  }

 private:
  std::vector<Net> nets_;
};

// The same for a few nets. It tries them all, which costs less than a search's mispredicted branches.
class FewNets {
 public:
  static constexpr size_t kMost = 8;

  explicit FewNets(std::span<const Net> nets) {
    for (const Net& net : nets) families_[net.base.is_v4()].push_back({net.base, Addr{~0ULL, ~0ULL}.masked(net.bits)});
  }
  bool contains(const Addr& address) const {
    const auto is_in = [&](const std::vector<Range>& ranges) {
      bool found = false;
      for (const auto& [base, mask] : ranges)
        found |= (((address.hi & mask.hi) ^ base.hi) | ((address.lo & mask.lo) ^ base.lo)) == 0;
      return found;
    };
    const bool is_v4 = (address.hi | ((address.lo ^ Addr::kV4Tag) >> 32)) == 0;
    return is_in(families_[1]) | (is_in(families_[0]) & !is_v4);
  }

 private:
  struct Range {
    Addr base;
    Addr mask;
  };
  std::vector<Range> families_[2];
};

// An open-addressing index of a constant list's cells.
class CellSet {
 public:
  explicit CellSet(const Value& list)
      : list_(list), type_(list.type()->element), slots_(std::bit_ceil(list.as<List>().size * 2 + 1)) {
    const auto cells = list_.as<List>();
    for (size_t i = 0; i < cells.size; ++i) {
      const void* cell = static_cast<const uint8_t*>(cells.data) + i * type_->width;
      slots_[slot_of(cell)] = cell;
    }
  }
  bool contains(const void* cell) const { return slots_[slot_of(cell)] != nullptr; }

 private:
  size_t slot_of(const void* cell) const {
    const size_t mask = slots_.size() - 1;
    size_t slot = hash_cell(type_, cell, seed_) & mask;
    while (slots_[slot] && compare_cells(type_, slots_[slot], cell) != 0) slot = (slot + 1) & mask;
    return slot;
  }

  Value list_;
  Type type_;
  uint64_t seed_ = run_seed();
  std::vector<const void*> slots_;
};

Overload in_cell_set(const Value& list) {
  return condition(
      [set = std::make_shared<const CellSet>(list)](const Call& call, Row* passed) {
        const Column& x = call.args[0];
        size_t count = 0;
        for (const Row row : call.rows) {
          passed[count] = row;
          count += !x.nulls[row] && set->contains(x.cell(row));
        }
        return count;
      },
      10);
}

// The numbers of `list` that `type` can hold, in that type.
Value numbers_as(Type type, const Value& list) {
  const NumberReader read(list.type()->element);
  std::vector<uint64_t> cells;
  for (const uint64_t cell : list.as<List>().as<uint64_t>()) {
    const Number number = read(cell);
    if (!(std::abs(number) < 0x1p64L)) continue;
    const auto converted = type == kFloat ? std::bit_cast<uint64_t>(static_cast<double>(number))
                                          : static_cast<uint64_t>(static_cast<Int128>(number));
    if (NumberReader(type)(converted) == number) cells.push_back(converted);
  }
  return Value::of(list_of(type), List{cells.data(), cells.size()});
}

Overload in_constant_list(Type type, const Value& list) {
  constexpr uint64_t kLargestBitmap = 1 << 20;
  const Type element = list.type()->element;
  if (element == kNet && type == kAddr && list.as<List>().size <= FewNets::kMost) {
    const auto nets = std::make_shared<const FewNets>(list.as<List>().as<Net>());
    return lift_test([nets](const Addr& address) { return nets->contains(address); }, 4);
  }
  if (element == kNet) {
    const auto set = std::make_shared<const NetSet>(list.as<List>().as<Net>());
    if (type == kNet) return lift_test([set](const Net& net) { return set->contains(net); }, 10);
    return lift_test([set](const Addr& address) { return set->contains({address, 128}); }, 10);
  }
  if (type->storage != element->storage) return in_constant_list(type, numbers_as(type, list));
  if (type->storage != Storage::Int || list.as<List>().size == 0) return in_cell_set(list);

  const auto cells = list.as<List>().as<uint64_t>();
  const auto [low, high] = std::ranges::minmax(cells);
  if (high - low >= kLargestBitmap) return in_cell_set(list);
  const uint64_t outside = high - low + 1;
  const std::shared_ptr<uint64_t[]> bitmap = std::make_shared<uint64_t[]>(outside / 64 + 1);
  for (const uint64_t cell : cells) bitmap.get()[(cell - low) / 64] |= 1ULL << ((cell - low) % 64);
  return lift_test([bitmap, first = low, outside](uint64_t x) {
    const uint64_t bit = std::min(x - first, outside);
    return (bitmap.get()[bit / 64] >> (bit % 64) & 1) != 0;
  });
}

// Whether a value is one element of the right side: equal to it or, if that is a net, within it.
std::optional<Overload> resolve_element_test(Arguments args) {
  if (args[0].type == kNet && args[1].type == kNet) {
    return lift_test([](const Net& a, const Net& b) { return b.bits <= a.bits && b.contains(a.base); }, 2);
  }
  return resolve_comparison(kEqual, args);
}

std::optional<Overload> resolve_membership(Arguments args) {
  if (args.size() != 2) return std::nullopt;
  const Type type = args[0].type;
  const Type element = args[1].type->element;
  if (!element && args[1].type != kNet && args[1].type != kAddr && args[1].type->kind != Kind::Null)
    return std::nullopt;
  std::optional<Overload> by_scanning = resolve_over_lists(resolve_element_test, args, 2);
  if (!by_scanning || !element || !args[1].constant || args[1].constant->as<List>().has_nulls) return by_scanning;
  if (type->kind == Kind::Null || element->kind == Kind::Null || (type == kNet && element == kAddr)) return by_scanning;
  return in_constant_list(type, *args[1].constant);
}

const bool kMembershipDefined = define("a in b", "Whether a is in a list, a net or a one-column table",
                                       [](Arguments args) { return resolve_over_lists(resolve_membership, args, 1); });

}  // namespace
}  // namespace tq
