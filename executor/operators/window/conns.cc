// `conns`: a window for each connection of a flow.
#include "executor/operators/window/connection.h"
#include "executor/operators/window/substream_windows.h"

namespace tq {
namespace {

// A connection that has been reset or finished stays open this long, for its last packets.
constexpr int64_t kLinger = 5 * kSecond;

class ConnsOperator final : public SubstreamWindows {
 public:
  ConnsOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : SubstreamWindows(node, demand, runtime, node.as<SessionSpec>()->idle, node.as<SessionSpec>()->max,
                         sizeof(Connection)) {}

  Maker replacement_maker() const override { return maker_of<ConnsOperator>(); }

 private:
  void add_rows(const Batch& batch, Rows rows) override {
    const auto ints = [&](size_t arg) { return batch.columns[args_[arg]].as<int64_t>(); };
    const int64_t* flags = ints(kTcpFlags);
    const int64_t* seqs = ints(kTcpSeq);
    const int64_t* lengths = ints(kTcpLen);
    const int64_t* clocks = batch.clocks;
    int64_t* ids = outputs_[kWindowId].as<int64_t>();
    int64_t* starts = outputs_[kWindowTs].as<int64_t>();
    bool* from_client = outputs_[kFromClient].as<bool>();
    bool* is_resent = outputs_[kRetransmission].as<bool>();
    const bool wants_resent = is_wanted(node_.outputs[kRetransmission]);
    const std::array<bool, kBatchCapacity> from_low = order_endpoints(batch, rows);
    constexpr size_t kAhead = 8;
    for (size_t k = 0; k < rows.size(); ++k) {
      const size_t row = rows[k];
      __builtin_prefetch(&window(entries_[rows[std::min(k + kAhead, rows.size() - 1)]]).last);
      if (clocks[row] >= next_deadline()) [[unlikely]]
        fire_timers(clocks[row], row);
      const Segment segment{from_low[row], flags[row], static_cast<uint32_t>(seqs[row]),
                            static_cast<uint32_t>(lengths[row])};
      Window& open = window(entries_[row]);
      auto& connection = state<Connection>(entries_[row]);
      // One branch for all that is rare, since which packets those are cannot be predicted.
      const bool is_plain = (open.id != 0) & !(segment.flags & (Segment::kSyn | Segment::kFin | Segment::kRst));
      const auto note = [&] {
        open.last = clocks[row];
        ids[row] = open.id;
        starts[row] = open.ts;
        from_client[row] = connection.is_from_client(segment);
        if (wants_resent) is_resent[row] = connection.note_data(segment);
      };
      if (is_plain) [[likely]] {
        note();
        continue;
      }
      if (open.id && connection.is_ended_by(segment)) close_before(batch, row);
      if (!open.id) {
        SubstreamWindows::open(batch, row);
        connection.open(segment);
      }
      note();
      if (connection.note_ending(segment)) end_by(entries_[row], saturated_add(open.last, kLinger));
    }
  }

  // Whether each packet's source is the lower of its ends. Any order serves, so long as both directions agree on it.
  std::array<bool, kBatchCapacity> order_endpoints(const Batch& batch, Rows rows) const {
    const Addr* sources = batch.columns[args_[kSrc]].as<Addr>();
    const Addr* destinations = batch.columns[args_[kDst]].as<Addr>();
    std::array<bool, kBatchCapacity> from_low;
    for (const size_t row : rows) {
      from_low[row] = sources[row].lo < destinations[row].lo;
      if (sources[row].lo != destinations[row].lo) [[likely]]
        continue;
      from_low[row] = std::pair(sources[row].hi, batch.columns[args_[kSport]].as<int64_t>()[row]) <
                      std::pair(destinations[row].hi, batch.columns[args_[kDport]].as<int64_t>()[row]);
    }
    return from_low;
  }

  // The columns that follow from `from_client`.
  void complete_rows(const Batch& batch, Rows rows) override {
    const auto* from_client = outputs_[kFromClient].as<uint8_t>();
    const auto choose = [&]<class T>(T, size_t output, size_t if_from_client, size_t otherwise) {
      const T* const sides[] = {batch.columns[args_[otherwise]].as<T>(), batch.columns[args_[if_from_client]].as<T>()};
      T* cells = outputs_[output].as<T>();
      for (const size_t row : is_wanted(node_.outputs[output]) ? rows : Rows())
        cells[row] = sides[from_client[row]][row];
    };
    choose(int64_t{}, kConnProto, kProto, kProto);
    choose(Addr{}, kClient, kSrc, kDst);
    choose(Addr{}, kServer, kDst, kSrc);
    choose(int64_t{}, kClientPort, kSport, kDport);
    choose(int64_t{}, kServerPort, kDport, kSport);
  }
};

}  // namespace

std::unique_ptr<KeyedOperator> make_connections(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<ConnsOperator>(node, demand, runtime);
}

}  // namespace tq
