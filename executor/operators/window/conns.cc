// `conns`: a window for each connection of a flow.
#include "base/cpu.h"
#include "connections/connection.h"
#include "connections/coverage.h"
#include "executor/operators/window/substream_windows.h"

namespace tq {
namespace {

// A connection that has been reset or finished stays open this long, for its last packets.
constexpr int64_t kLinger = 5 * kSecond;

struct ConnsState {
  // Notes a segment's data. Returns whether there was some, and none of it beyond what its side had sent.
  bool is_resent(const Segment& segment) {
    const bool has_data = segment.length != 0;
    const bool is_old = has_sent[segment.side] & !seq_before(sent[segment.side], segment.data_end());
    sent[segment.side] = has_data & !is_old ? segment.data_end() : sent[segment.side];
    has_sent[segment.side] |= has_data;
    return has_data & is_old;
  }

  Connection connection;
  uint32_t sent[2];  // the sequence number after each side's highest data
  bool has_sent[2];
  bool ports_mislead;  // they alone would not tell its client
};

// It follows a ConnsState, if the plan reads what it counts.
struct ConnsPayloads {
  Coverage streams[2];
  int64_t datagrams[2];
};

bool wants_any_output(const Node& node, const Demand& demand, size_t first, size_t last) {
  return std::any_of(&node.outputs[first], &node.outputs[last] + 1,
                     [&](Expr output) { return demand.columns.contains(output); });
}

class ConnsOperator final : public SubstreamWindows {
 public:
  ConnsOperator(const Node& node, const Demand& demand, Runtime& runtime)
      : SubstreamWindows(
            node, demand, runtime, node.as<SessionSpec>()->idle, node.as<SessionSpec>()->max,
            sizeof(ConnsState) +
                (wants_any_output(node, demand, kClientPayload, kServerMissed) ? sizeof(ConnsPayloads) : 0)),
        counts_payloads_(wants_any_output(node, demand, kClientPayload, kServerMissed)),
        names_client_(counts_payloads_ || wants_any_output(node, demand, kClient, kFromClient)) {}

  Maker replacement_maker() const override { return maker_of<ConnsOperator>(); }

 private:
  static_assert(sizeof(ConnsState) % 8 == 0);

  ConnsPayloads& payloads(Entry entry) const {
    return payload<ConnsPayloads>(entry, sizeof(Window) + sizeof(ConnsState));
  }
  int64_t number(const Batch& batch, size_t arg, size_t row) const {
    return batch.columns[args_[arg]].as<int64_t>()[row];
  }
  Bytes start_of(const Batch& batch, size_t row) const { return batch.columns[args_[kSegmentStart]].as<Bytes>()[row]; }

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
    const size_t state_size = sizeof(Window) + sizeof(ConnsState) + (counts_payloads_ ? sizeof(ConnsPayloads) : 0);
    for (size_t k = 0; k < rows.size(); ++k) {
      const size_t row = rows[k];
      prefetch_bytes(&window(entries_[rows[std::min(k + kAhead, rows.size() - 1)]]), state_size);
      if (clocks[row] >= next_deadline()) [[unlikely]]
        fire_timers(clocks[row], row);
      const Segment segment{from_low[row], static_cast<uint8_t>(flags[row]), static_cast<uint32_t>(seqs[row]), 0,
                            static_cast<uint32_t>(lengths[row])};
      Window& open = window(entries_[row]);
      auto& own = state<ConnsState>(entries_[row]);
      // One branch for all that is rare, since which packets those are cannot be predicted.
      if ((open.id == 0) | own.connection.is_news(segment)) [[unlikely]]
        add_turning_point(batch, row, segment);
      open.last = clocks[row];
      ids[row] = open.id;
      starts[row] = open.ts;
      from_client[row] = own.connection.is_from_client(segment);
      if (wants_resent) is_resent[row] = own.is_resent(segment);
      if (counts_payloads_) count_payload(batch, row, segment);
    }
  }

  Segment with_ack(Segment segment, const Batch& batch, size_t row) const {
    const Bytes header = start_of(batch, row);
    segment.ack = segment.flags && header.has(8, 4) ? load_be32(header.data + 8) : 0;
    return segment;
  }

  // A packet that may open or end a connection, or is its side's first.
  void add_turning_point(const Batch& batch, Row row, Segment segment) {
    segment = with_ack(segment, batch, row);
    const Entry entry = entries_[row];
    Connection& connection = state<ConnsState>(entry).connection;
    if (window(entry).id && connection.is_ended_by(segment)) close_before(batch, row);
    if (!window(entry).id) {
      const Speaker speaker = !names_client_ || segment.has(Segment::kSyn) ? Speaker::Unknown
                              : !is_kept(entry)                            ? speaker_of(batch, row, segment)
                              : connection.is_from_client(segment)         ? Speaker::Client
                                                                           : Speaker::Server;
      open(batch, row);
      state<ConnsState>(entry) = {};
      connection.open(segment, speaker);
      const Speaker by_ports = speaker_by_ports(number(batch, kSport, row), number(batch, kDport, row));
      state<ConnsState>(entry).ports_mislead =
          by_ports != (connection.is_from_client(segment) ? Speaker::Client : Speaker::Server);
    }
    const bool was_closed = connection.is_closed();
    if (connection.note(segment)) end_by(entry, saturated_add(batch.clocks[row], kLinger));
    if (was_closed && !connection.is_closed()) lift_limit(entry, batch.clocks[row]);
  }

  // The captured start of the payload, and its length on the wire if that is known.
  Payload payload_at(const Batch& batch, size_t row, const Segment& segment) const {
    const Bytes start = start_of(batch, row);
    const int64_t proto = number(batch, kProto, row);
    if (proto == kProtoTcp && start.has(0, 13))
      return {start.from((start[12] >> 4) * size_t{4}).first(segment.length), segment.length};
    if (proto != kProtoUdp || !start.has(0, 8)) return {{}, 0};
    return {start.from(8), std::max(0, load_be16(start.data + 4) - 8)};
  }

  Speaker speaker_of(const Batch& batch, size_t row, const Segment& segment) const {
    const Payload payload = payload_at(batch, row, segment);
    return guess_speaker({.bytes = payload.captured,
                          .length = static_cast<size_t>(payload.length),
                          .is_tcp = number(batch, kProto, row) == kProtoTcp,
                          .sport = static_cast<uint16_t>(number(batch, kSport, row)),
                          .dport = static_cast<uint16_t>(number(batch, kDport, row))});
  }

  void count_payload(const Batch& batch, size_t row, const Segment& segment) {
    ConnsPayloads& counts = payloads(entries_[row]);
    if (number(batch, kProto, row) != kProtoTcp) {
      counts.datagrams[segment.side] += payload_at(batch, row, segment).length;
    } else if (!batch.columns[args_[kTcpFlags]].nulls[row]) {
      counts.streams[segment.side].add(segment, heap_);
      if (segment.has(Segment::kAck))
        counts.streams[1 - segment.side].acknowledge(with_ack(segment, batch, row).ack, heap_);
    }
    const Side client = state<ConnsState>(entries_[row]).connection.client();
    for (const Side side : {0, 1}) {
      outputs_[kClientPayload + (side ^ client)].as<int64_t>()[row] =
          counts.streams[side].seen() + counts.datagrams[side];
      outputs_[kClientMissed + (side ^ client)].as<int64_t>()[row] = counts.streams[side].missed();
    }
  }

  void release_state(Entry entry) override {
    if (!counts_payloads_) return;
    for (Coverage& stream : payloads(entry).streams) stream.clear(heap_);
    payloads(entry) = {};
  }

  // Who the client was is worth keeping only if the next packet could not tell.
  int64_t kept_after_close(Entry entry) const override {
    const auto& [connection, sent, has_sent, ports_mislead] = state<ConnsState>(entry);
    if (!names_client_ || !ports_mislead || !connection.is_answered()) return 0;
    return connection.is_closed() ? kShortMemory : kLongMemory;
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

  const bool counts_payloads_;
  const bool names_client_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_connections(const Node& node, const Demand& demand, Runtime& runtime) {
  return std::make_unique<ConnsOperator>(node, demand, runtime);
}

}  // namespace tq
