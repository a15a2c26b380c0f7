// reassemble: gives each TCP segment the messages that it completes, and replaces ATM cells by their AAL5 packets.
#include <array>
#include <optional>

#include "protocols/link/atm.h"
#include "types/rewriter.h"
#include "protocols/derived_packets.h"
#include "connections/pending_table.h"
#include "connections/tcp_stream.h"
#include "types/time_zone.h"

namespace tq {
namespace {

constexpr int64_t kReassemblyTimeout = 300 * kSecond;
constexpr size_t kRowsAhead = 4;
constexpr size_t kAal5TrailerSize = 8;
constexpr size_t kLargestAal5Packet = round_up(0xffff + kAal5TrailerSize, kAtmPayloadSize);

struct ConnectionKey {
  using End = std::array<uint64_t, 3>;  // an address and a port
  End ends[2];                          // the low one and the high one
  bool operator==(const ConnectionKey& other) const { return std::memcmp(this, &other, sizeof other) == 0; }
};

// `side` is 0 for the sender and 1 for the receiver.
ConnectionKey::End end_of(const Packet& segment, size_t side) {
  const uint8_t* ip = segment.data + segment.layers.network;
  const uint64_t port = load<uint16_t>(segment.data + segment.layers.transport + side * 2);
  if (segment.layers.flags & kHasIpv4) return {0, load<uint32_t>(ip + 12 + side * 4), port};
  return {load<uint64_t>(ip + 8 + side * 16), load<uint64_t>(ip + 16 + side * 16), port | 1 << 16};
}

// Returns which of the key's ends sent the segment. Any order serves, so long as both directions agree on it.
size_t find_key(const Packet& segment, ConnectionKey& key) {
  const ConnectionKey::End sender = end_of(segment, 0);
  const ConnectionKey::End receiver = end_of(segment, 1);
  const size_t side = sender[1] != receiver[1] ? sender[1] > receiver[1] : sender > receiver;
  key.ends[side] = sender;
  key.ends[1 - side] = receiver;
  return side;
}

// Both directions are kept together, so that a segment and its acknowledgment cost one look-up.
struct StreamPair {
  explicit StreamPair(Heap& heap) : from{TcpStream(heap), TcpStream(heap)} {}
  bool unfinished() const { return from[0].unfinished() || from[1].unfinished(); }
  TcpStream from[2];  // the low end, and the high one
};

// The payloads of a circuit's cells since its last packet.
struct Circuit {
  explicit Circuit(Heap& heap) : payloads(&heap) {}
  bool unfinished() const { return !payloads.empty(); }
  std::pmr::string payloads;
};

class Reassemble final : public Rewriter {
 public:
  Reassemble(Heap& heap, size_t allowance, Report& report)
      : report_(report),
        streams_("reassemble", kReassemblyTimeout, heap, allowance, report),
        circuits_("reassemble", kReassemblyTimeout, heap, allowance, report) {}

  size_t rewrite(const Packet* in, Rows rows, Packet* out, Row* kept) override {
    derived_.start_batch();
    size_t count = 0;
    for (size_t k = 0; k < rows.size(); ++k) {
      fetch_ahead(in, rows, k);
      const Row row = rows[k];
      const Bytes cell = atm_cell_of(in[row]);
      const std::optional<Packet> packet = cell.empty() ? in[row] : add_cell(cell, in[row]);
      if (!packet) continue;
      out[row] = packet->layers.flags & kHasTcp && !packet->reassembled ? add_segment(*packet) : *packet;
      kept[count++] = row;
    }
    return count;
  }
  void finish() override {
    streams_.finish();
    circuits_.finish();
  }

 private:
  // Most connections have left the caches since their last segment.
  void fetch_ahead(const Packet* in, Rows rows, size_t k) {
    if (k + 2 * kRowsAhead < rows.size() && in[rows[k + 2 * kRowsAhead]].layers.flags & kHasTcp) {
      ConnectionKey key;
      find_key(in[rows[k + 2 * kRowsAhead]], key);
      streams_.fetch_slot(coming_[k % coming_.size()] = streams_.hash_of(key));
    }
    streams_.fetch_entry(coming_[(k + kRowsAhead) % coming_.size()]);
  }

  std::optional<Packet> add_cell(Bytes cell, const Packet& packet) {
    const bool is_user_cell = cell.has(0, kAtmHeaderSize + kAtmPayloadSize) && !(cell[3] & 8);
    if (!is_user_cell) return packet;
    const uint64_t key = uint64_t{packet.origin->interface_id} << 32 | (load_be32(cell.data) >> 4 & 0xffffff);
    std::pmr::string& payloads = circuits_.touch(key, packet.ts).payloads;
    payloads += cell.from(kAtmHeaderSize).first(kAtmPayloadSize).text();
    if (!(cell[3] & 2) && payloads.size() < kLargestAal5Packet) return std::nullopt;

    // The trailer's length shows whether a cell was lost.
    const size_t room = payloads.size() - kAal5TrailerSize;
    const size_t length = load_be16(payloads.data() + room + 2);
    std::optional<Packet> whole;
    if ((cell[3] & 2) && length > 0 && length <= room && room - length < kAtmPayloadSize) {
      uint8_t* bytes = derived_.allocate(kAtmHeaderSize + length);
      std::copy_n(payloads.data(), length, std::copy_n(cell.data, kAtmHeaderSize, bytes));
      whole = derive_packet(packet, derived_.relinked(packet.origin, kLinkAtmAal5), {bytes, kAtmHeaderSize + length},
                            kAtmHeaderSize + length);
    } else {
      ++report_.incomplete_messages;
    }
    payloads.clear();
    return whole;
  }

  Packet add_segment(const Packet& segment) {
    const Payload payload = payload_of(segment);
    const Bytes header = transport_bytes(segment);
    if (payload.length < 0 || !header.has(0, 14)) return segment;
    const uint8_t flags = header[13];
    const uint32_t seq = load_be32(header.data + 4) + (flags & kTcpSyn ? 1 : 0);
    ConnectionKey key;
    const size_t side = find_key(segment, key);
    StreamPair* pair = payload.length > 0 || (flags & kTcpSyn) ? &streams_.touch(key, segment.ts) : streams_.find(key);
    if (!pair) return segment;
    if ((flags & kTcpSyn) && !pair->from[side].start_at(seq)) {
      streams_.erase(key);
      pair = &streams_.touch(key, segment.ts);
      pair->from[side].start_at(seq);
    }
    if (flags & kTcpAck) pair->from[1 - side].acknowledge(load_be32(header.data + 8));
    if (payload.length == 0) return segment;

    messages_.clear();
    pair->from[side].add(seq, payload, segment, messages_, report_);
    const bool is_cut = static_cast<int64_t>(payload.captured.size) < payload.length;
    // As it is, a segment that the snap length cut shows what it can.
    if (is_cut ? messages_.empty() : messages_ == payload.captured.text()) return segment;
    return with_messages(segment);
  }

  Packet with_messages(Packet segment) {
    if (messages_.size() > Packet::kLargestAnnex) ++report_.incomplete_messages;
    const Bytes messages = Bytes::of(messages_).first(Packet::kLargestAnnex);
    segment.reassembled = true;
    segment.annex_size = messages.size;
    if (messages.empty()) return segment;
    uint8_t* bytes = derived_.allocate(segment.caplen + messages.size);
    std::copy_n(messages.data, messages.size, std::copy_n(segment.data, segment.caplen, bytes));
    segment.data = bytes;
    return segment;
  }

  Report& report_;
  PendingTable<ConnectionKey, StreamPair> streams_;
  PendingTable<uint64_t, Circuit> circuits_;
  DerivedPackets derived_;
  std::string messages_;
  std::array<uint64_t, 2 * kRowsAhead> coming_{};  // the hashes of the next rows
};

const bool kReassembleRegistered = register_rewriter({
    "reassemble",
    "Joins TCP segments into DNS, TLS and HTTP messages, and ATM cells into AAL5 packets",
    [](Heap& heap, size_t allowance, Report& report) { return std::make_unique<Reassemble>(heap, allowance, report); },
});

}  // namespace
}  // namespace tq
