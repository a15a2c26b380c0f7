// quantile, median and approx_quantile.
//
// approx_quantile is a DDSketch with a log-linear mapping: it rounds each value to 7 significant bits, and is then
// exact. So its error is at most 1/128 of the value, and it keeps at most 64 counts for each power of two.
#include <cmath>
#include <map>

#include "functions/aggregates/adaptor.h"
#include "functions/aggregates/bag.h"

namespace tq {
namespace {

constexpr uint64_t kSignBit = 1ULL << 63;

// Maps cells to words that sort in the same order, and says which rank is wanted.
struct Ranking {
  uint64_t word_of(uint64_t cell) const {
    if (storage == Storage::Float) {
      if (cell << 1 == 0) return kSignBit;
      if (rounds) cell = (cell >> 46 << 1 | 1) << 45;
      return cell & kSignBit ? ~cell : cell | kSignBit;
    }
    if (storage == Storage::UInt) return rounds ? rounded(cell) : cell;
    if (rounds) cell = cell & kSignBit ? -std::min(rounded(-cell), kSignBit) : rounded(cell);
    return cell ^ kSignBit;
  }
  uint64_t cell_of(uint64_t word) const {
    if (storage == Storage::Float) return word & kSignBit ? word ^ kSignBit : ~word;
    return storage == Storage::UInt ? word : word ^ kSignBit;
  }
  // ceil(q n), for q as it was written in decimal: in floating point, 0.07 * 100 is above 7.
  uint64_t rank_of(uint64_t n) const {
    return std::clamp<uint64_t>(static_cast<uint64_t>(std::ceil(q * static_cast<double>(n) * (1 - 0x1p-50))), 1,
                                std::max<uint64_t>(n, 1));
  }
  // The middle of the values that share the top 7 bits.
  static uint64_t rounded(uint64_t magnitude) {
    const int dropped = static_cast<int>(std::bit_width(magnitude)) - 7;
    return dropped <= 0 ? magnitude : (magnitude >> dropped << 1 | 1) << (dropped - 1);
  }

  Storage storage;
  double q;
  bool rounds;
};

// A sorted tree with a cursor at the last result. The rank moves by one at most for each record.
struct TrackedQuantile {
  using Counts = std::pmr::map<uint64_t, uint64_t>;
  struct Tree {
    Counts counts;
    Counts::iterator cursor = counts.end();
    uint64_t before = 0;  // records ahead of the cursor
    uint64_t total = 0;
  };
  using State = Tree*;
  using Input = uint64_t;

  Counts::iterator update(State& tree, uint64_t cell, AggregateContext& context) const {
    return add(tree, ranking.word_of(cell), 1, context.heap);
  }
  static Counts::iterator add(State& tree, uint64_t word, uint64_t count, Heap& heap) {
    if (!tree) tree = new (heap.take(sizeof(Tree))) Tree{Counts(&heap)};
    const auto entry = tree->counts.try_emplace(word).first;
    entry->second += count;
    tree->total += count;
    tree->before += is_before_cursor(*tree, entry) ? count : 0;
    return entry;
  }
  void save_ticket(Counts::iterator entry, std::string& out) const { write_varint(entry->first, out); }
  Counts::iterator reload(State& tree, Bytes& in, AggregateContext& context) const {
    return add(tree, read_varint(in), 1, context.heap);
  }
  void save(const State& tree, std::string& out, AggregateContext&) const {
    write_varint(tree ? tree->counts.size() : 0, out);
    if (!tree) return;
    for (const auto& [word, count] : tree->counts) {
      write_varint(word, out);
      write_varint(count, out);
    }
  }
  void load(State& tree, Bytes& in, AggregateContext& context) const {
    for (uint64_t left = read_varint(in); left > 0; --left) {
      const uint64_t word = read_varint(in);
      add(tree, word, read_varint(in), context.heap);
    }
  }
  void remove(State& tree, Counts::iterator entry, AggregateContext&) const {
    --tree->total;
    tree->before -= is_before_cursor(*tree, entry);
    if (--entry->second) return;
    if (entry == tree->cursor) ++tree->cursor;
    tree->counts.erase(entry);
  }
  std::optional<uint64_t> finish(const State& tree, AggregateContext&) const {
    if (!tree || tree->total == 0) return std::nullopt;
    const uint64_t rank = ranking.rank_of(tree->total);
    while (rank <= tree->before) tree->before -= (--tree->cursor)->second;
    while (rank > tree->before + tree->cursor->second) tree->before += tree->cursor++->second;
    return ranking.cell_of(tree->cursor->first);
  }
  void destroy(State& tree, Heap& heap) const {
    if (!tree) return;
    tree->~Tree();
    heap.give_back(tree, sizeof(Tree));
  }
  static bool is_before_cursor(Tree& tree, Counts::iterator entry) {
    return tree.cursor == tree.counts.end() || entry->first < tree.cursor->first;
  }

  Ranking ranking;
};

struct Quantile : BagFold {
  using Input = uint64_t;
  void update(Bag& bag, uint64_t cell, AggregateContext& context) const {
    bag.add(ranking.word_of(cell), 1, context.heap);
  }
  std::optional<uint64_t> finish(Bag& bag, AggregateContext& context) const {
    const std::optional<uint64_t> word = bag.word_at([this](uint64_t n) { return ranking.rank_of(n); }, context);
    if (!word) return std::nullopt;
    const uint64_t cell = ranking.cell_of(*word);
    check_stored(ranking.storage != Storage::Float || !std::isnan(std::bit_cast<double>(cell)));
    return cell;
  }
  TrackedQuantile moving() const { return {ranking}; }
  TrackedQuantile running() const { return {ranking}; }
  Ranking ranking;
};

std::optional<AggregateOverload> make_quantile(Type type, double q, bool rounds) {
  if (!type->is_number() && type != kDuration && type != kTime) return std::nullopt;
  if (rounds && type == kTime) {
    throw ArgumentError(0, "`approx_quantile` has a relative error, which a time cannot bear",
                        "use `quantile`, or subtract a start time");
  }
  // A sketch's size is that of values spread over 24 powers of two.
  return make_aggregate(type, Quantile{{}, {type->storage, q, rounds}}, {}, rounds ? 32 << 10 : 32, !rounds);
}

AggregateResolver quantile_resolver(bool rounds) {
  return [rounds](Arguments args) -> std::optional<AggregateOverload> {
    if (args.size() != 2) return std::nullopt;
    const double q = constant_number(args, 1, 0, 1, "a quantile must be a constant from 0 to 1, such as 0.99");
    return make_quantile(args[0].type, q, rounds);
  };
}

const bool kQuantilesDefined[] = {
    define_aggregate("quantile(x, q)", "The value of rank ceil(q n), exactly", quantile_resolver(false),
                     {.ignores_order = true, .keeps_unit = true, .bounded_form = "approx_quantile"}),
    define_aggregate(
        "median(x)", "quantile(x, 0.5): the lower of the middle two",
        [](Arguments args) { return args.size() == 1 ? make_quantile(args[0].type, 0.5, false) : std::nullopt; },
        {.ignores_order = true, .keeps_unit = true, .bounded_form = "approx_quantile"}),
    define_aggregate("approx_quantile(x, q)", "A quantile to within 0.8% of its value, in bounded memory",
                     quantile_resolver(true), {.ignores_order = true, .keeps_unit = true}),
};

}  // namespace
}  // namespace tq
