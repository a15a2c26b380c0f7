// QUIC: its fields, and the parser that gives the TLS handshake in its Initial packets.
#include "protocols/application/messages.h"
#include "protocols/application/partial_message.h"
#include "protocols/application/quic/packet.h"
#include "protocols/application/tls/session.h"
#include "protocols/application/tls/syntax.h"
#include "protocols/declare.h"

namespace tq {
namespace {

using QuicType = QuicPacket::Type;

// Marks the records of `messages` that are QUIC, since nothing in a short header does.
constexpr uint32_t kQuicTag = 0x71756963;

// A client sends such a version to make the server list its own (RFC 9000, section 15).
bool forces_negotiation(uint32_t version) { return (version & 0x0f0f0f0f) == 0x0a0a0a0a; }

// Whether the packet is QUIC's, with nothing else known of its flow.
bool is_surely_quic(const QuicPacket& packet, size_t datagram_length) {
  constexpr size_t kSmallestFirstDatagram = 1200;
  if (packet.type != QuicType::VersionNegotiation) {
    const bool fits = packet.is_whole || packet.bytes.size < datagram_length;
    return fits && (is_known_quic_version(packet.version) ||
                    (forces_negotiation(packet.version) && datagram_length >= kSmallestFirstDatagram));
  }
  for (Bytes rest = packet.versions; rest.has(0, 4) && rest.size % 4 == 0; rest = rest.from(4)) {
    if (is_known_quic_version(load_be32(rest.data))) return true;
  }
  return false;
}

// Adds the data of each CRYPTO frame. The others that an Initial packet may have say nothing that is wanted.
void read_crypto_frames(Bytes frames, bool is_googles, PartialMessage& stream) {
  constexpr uint8_t kAck = 2;
  constexpr uint8_t kAckWithEcn = 3;
  const uint8_t crypto = is_googles ? 8 : 6;
  while (!frames.empty()) {
    const uint8_t type = frames[0];
    frames = frames.from(1);
    const auto number = [&frames] { return take_quic_number(frames).value_or(0); };
    if (type == crypto) {
      const uint64_t offset = number();
      const uint64_t size = number();
      stream.add(offset, frames.first(size));
      frames = frames.from(size);
    } else if (!is_googles && (type == kAck || type == kAckWithEcn)) {
      number(), number();
      for (uint64_t left = 2 * number() + 1 + (type == kAckWithEcn ? 3 : 0); left > 0 && !frames.empty(); --left)
        number();
    } else if (is_googles && type >> 6 == 1) {
      // Google's own form of acknowledgment has no length, so what follows it is searched.
      const size_t next = frames.text().find(static_cast<char>(crypto));
      frames = frames.from(next);
    } else if (type > 1) {
      return;
    }
  }
}

class QuicParser final : public MessageParser {
 public:
  explicit QuicParser(Heap& heap) : first_id_(&heap), from_{Direction(heap), Direction(heap)}, heap_(heap) {}

  ParseStep data(Bytes bytes, ParseContext& context) override {
    if (starts_google_quic(bytes)) {
      if (const std::optional<Bytes> name = google_quic_server_name(bytes)) context.name_server(*name);
    }
    for (bool is_first = true; !bytes.empty(); is_first = false) {
      const std::optional<QuicPacket> packet = QuicPacket::read(bytes);
      const bool is_long = packet && (packet->version == 0 || is_known_quic_version(packet->version) ||
                                      forces_negotiation(packet->version));
      // Zeros may pad a datagram.
      if (!is_long && !is_first && !(bytes[0] & 0x40)) break;
      std::pmr::string records(&heap_);
      if (is_long && packet->type == QuicType::Initial) read_initial(*packet, records, context);
      // A client sends short headers only once it has finished its handshake.
      if (!(bytes[0] & 0x80) && client_ == context.side && from_[1 - context.side].read && !session_.is_established())
        session_.note_established(context);
      const Bytes part = is_long ? packet->bytes : bytes;
      context.add({.bytes = Bytes::of(records), .facts = session_.facts(), .part = part, .tag = kQuicTag});
      bytes = bytes.from(part.size);
    }
    return {};
  }

  void interrupt(Break /*why*/, Bytes /*held*/, std::optional<Skipped> /*body*/, ParseContext& context) override {
    const Direction& own = from_[context.side];
    if (own.stream.extent() > own.read) context.give_up();
  }

  bool knows_all() const override { return session_.is_established(); }

 private:
  struct Direction {
    explicit Direction(Heap& heap) : stream(heap) {}

    PartialMessage stream;  // of its CRYPTO frames
    size_t read = 0;
    uint64_t next_number = 0;
    std::optional<QuicInitialKeys> keys;
    uint32_t version = 0;  // of the keys
  };

  // The keys come from the ID in the client's first packet, and stay when the ID or the version changes. After a Retry,
  // and in a new connection on the same ports, they come from a new one.
  std::optional<std::string> open(const QuicPacket& packet, Side side) {
    Direction& own = from_[side];
    if (client_) {
      if (!own.keys || own.version != packet.version)
        own.keys.emplace(packet.version, Bytes::of(first_id_), side == *client_);
      own.version = packet.version;
      if (std::optional<std::string> frames = own.keys->open(packet, own.next_number)) return frames;
    }
    const QuicInitialKeys keys(packet.version, packet.destination_id, true);
    uint64_t next_number = 0;
    std::optional<std::string> frames = keys.open(packet, next_number);
    if (!frames) return std::nullopt;
    for (Direction& each : from_) each = Direction(heap_);
    session_ = {};
    client_ = side;
    first_id_ = packet.destination_id.text();
    own.keys = keys;
    own.next_number = next_number;
    own.version = packet.version;
    return frames;
  }

  void read_initial(const QuicPacket& packet, std::pmr::string& records, ParseContext& context) {
    const std::optional<std::string> frames = open(packet, context.side);
    if (!frames) return;
    Direction& own = from_[context.side];
    const int google_number = google_quic_number(packet.version);
    read_crypto_frames(Bytes::of(*frames), google_number > 0, own.stream);
    if (google_number > 0 && packet.version >> 24 == 'Q') {
      if (const std::optional<Bytes> name = google_quic_server_name(own.stream.start())) context.name_server(*name);
      own.read = own.stream.extent();
      return;
    }
    const Bytes unread = own.stream.start().from(own.read);
    size_t size = 0;
    while (unread.has(size, 4) && unread.has(size, handshake_size(unread.from(size))))
      size += handshake_size(unread.from(size));
    if (size == 0) return;
    session_.note_handshake(unread.first(size), context);
    append_handshake_records(unread.first(size), records);
    own.read += size;
  }

  TlsSession session_;
  std::optional<Side> client_;
  std::pmr::string first_id_;
  Direction from_[2];
  Heap& heap_;
};

Fit probe_quic(const PayloadSample& sample) {
  const std::optional<QuicPacket> packet = QuicPacket::read(sample.bytes);
  if ((packet && is_surely_quic(*packet, sample.length)) || starts_google_quic(sample.bytes)) return Fit::Certain;
  // The early drafts have other headers.
  return plausible_if(sample.bytes.has(0, 20) && (sample.bytes[0] & 0x80) &&
                      load_be32(sample.bytes.data + 1) >> 6 == 0xff000000 >> 6);
}

// Only a server sends a Retry, and only a client 0-RTT.
Speaker quic_speaker(const PayloadSample& sample) {
  const Bytes bytes = sample.bytes;
  if (!bytes.has(0, 5) || bytes[0] >> 6 != 3 || load_be32(bytes.data + 1) != 1) return Speaker::Unknown;
  const auto type = static_cast<QuicType>(bytes[0] >> 4 & 3);
  return type == QuicType::Retry ? Speaker::Server : type == QuicType::ZeroRtt ? Speaker::Client : Speaker::Unknown;
}

// With nothing known of the flow, only a long header tells QUIC. After `messages`, a short one does too.
std::optional<Bytes> quic_packets(const Packet& packet) {
  const Bytes bytes = datagram_bytes(packet);
  if (bytes.empty()) return std::nullopt;
  if (annex_trailer_of(packet).tag == kQuicTag) return bytes;
  const std::optional<QuicPacket> first = QuicPacket::read(bytes);
  return unless_empty(first && is_surely_quic(*first, payload_of(packet).length) ? bytes : Bytes{});
}

// Registers `name(packets)`: a list made from the long headers.
template <class T>
bool define_quic_list(const char* name, Type element, void (*read)(const QuicPacket&, ListBuilder<T>&)) {
  return define(name, "", {kBytes}, list_of(element), [read](const Call& call, Bytes bytes) {
    ListBuilder<T> list(call.arena);
    for (auto packet = QuicPacket::read(bytes); packet;
         packet = QuicPacket::read(bytes = bytes.from(packet->bytes.size)))
      read(*packet, list);
    return list.finish();
  });
}

const bool kQuicDefined[] = {
    register_application({
        .name = "quic",
        .transports = kOverUdp,
        .ports = {443, 853, 4433},
        .probe = probe_quic,
        .speaker = quic_speaker,
        .make_parser = [](Heap& heap) { return make_parser<QuicParser>(heap, heap); },
        .rank = 1,
        .fields = "tls",
        .gives_facts = true,
        .names_server = true,
    }),
    define("_quic_packets", "", {kPacket}, kBytes, [](const Packet& packet) { return quic_packets(packet); },
           {.cost = 10}),
    define_quic_list<int64_t>("_quic_versions", kInt,
                              [](const QuicPacket& packet, ListBuilder<int64_t>& list) { list.add(packet.version); }),
    define_quic_list<int64_t>("_quic_types", kInt,
                              [](const QuicPacket& packet, ListBuilder<int64_t>& list) {
                                packet.type == QuicType::VersionNegotiation
                                    ? list.add_null()
                                    : list.add(static_cast<int64_t>(packet.type));
                              }),
    define_quic_list<int64_t>("_quic_offered", kInt,
                              [](const QuicPacket& packet, ListBuilder<int64_t>& list) {
                                for (Bytes rest = packet.versions; rest.has(0, 4); rest = rest.from(4))
                                  list.add(load_be32(rest.data));
                              }),
    define_quic_list<Bytes>(
        "_quic_destinations", kBytes,
        [](const QuicPacket& packet, ListBuilder<Bytes>& list) { list.add(packet.destination_id); }),
    define_quic_list<Bytes>("_quic_sources", kBytes,
                            [](const QuicPacket& packet, ListBuilder<Bytes>& list) { list.add(packet.source_id); }),
    define_quic_list<Bytes>("_quic_tokens", kBytes,
                            [](const QuicPacket& packet, ListBuilder<Bytes>& list) {
                              if (!packet.token.empty()) list.add(packet.token);
                            }),
    define("_gquic_header", "", {kPacket}, kBytes,
           [](const Packet& packet) {
             const Bytes bytes = datagram_bytes(packet);
             return unless_empty(starts_google_quic(bytes) ? bytes : Bytes{});
           },
           {.cost = 6}),
    define("_gquic_server_name", "", {kBytes}, kString, [](Bytes bytes) { return google_quic_server_name(bytes); },
           {.cost = 100}),
    register_yielding_protocol({"quic", R"(
type quic at _quic_packets(_packet) {           # QUIC: a datagram with a long header, or after `messages` any one packet
  header_form: bits(1)                          # Of the first packet: 1 for a long header, 0 for a short one
  version = _quic_versions(this)[0]             # Version; 0 in a version negotiation
  long.packet_type = _quic_types(this)          # Types of the long headers, as version 1 numbers them: 0 Initial, 1 0-RTT, 2 Handshake, 3 Retry
  dcid = _quic_destinations(this)[0]            # Destination connection ID of a long header
  scid = _quic_sources(this)[0]                 # Source connection ID
  token = if(long.packet_type[0] == 0, _quic_tokens(this)[0], null)         # Token of an Initial packet
  retry_token = if(long.packet_type[0] == 3, _quic_tokens(this)[0], null)   # Token of a Retry
  supported_version = _quic_offered(this)       # Versions that a negotiation offers
})"}),
    register_yielding_protocol({"gquic", R"(
type gquic at _gquic_header(_packet) {                              # Google's QUIC: a datagram that names its version
  version = string(slice(this, if(this[0] >= 0x80, 1, 9), 4))       # Version, such as Q046
  tag.sni = _gquic_server_name(this)                                # Server name, if the hello is in the clear
})"}),
};

}  // namespace
}  // namespace tq
