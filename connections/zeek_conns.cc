// The fields of `conn`, which name a packet's connection as Zeek draws it, and `zeek_conns`, which gives a record for
// each when it is over. That has the headers of its first packet.
#include "connections/connection.h"
#include "connections/coverage.h"
#include "connections/kept_packet.h"
#include "connections/service.h"
#include "connections/uid.h"
#include "connections/zeek_connection.h"
#include "protocols/application/files/file_parsers.h"
#include "protocols/declare.h"
#include "types/tracker.h"

namespace tq {
namespace {

struct ZeekEnds {
  Addr addresses[2];  // of the sender, and of the receiver
  uint16_t ports[2] = {};

  Side side() const {
    return std::tie(addresses[0].lo, addresses[0].hi, ports[0]) > std::tie(addresses[1].lo, addresses[1].hi, ports[1]);
  }
};

bool is_icmp(const Packet& packet) { return packet.layers.proto == kProtoIcmp || packet.layers.proto == kProtoIcmpv6; }

// ICMP's ports are its type, and that of its answer if it has one, or else its code. A packet has no connection if it
// is a later fragment, or its header is cut off.
std::optional<ZeekEnds> zeek_ends_of(const Packet& packet) {
  constexpr uint8_t kPairs[][3] = {{1, 8, 0},      {1, 10, 9},     {1, 13, 14},    {1, 15, 16},
                                   {1, 17, 18},    {58, 128, 129}, {58, 130, 131}, {58, 133, 134},
                                   {58, 135, 136}, {58, 139, 140}, {58, 144, 145}};
  const Bytes header = transport_bytes(packet);
  const uint8_t flags = packet.layers.flags;
  if (!(flags & kHasIp) || !header.has(0, flags & kHasTcp ? 16 : 4)) return std::nullopt;
  const uint8_t* ip = packet.data + packet.layers.network;
  ZeekEnds ends = flags & kHasIpv4 ? ZeekEnds{{Addr::v4(load_be32(ip + 12)), Addr::v4(load_be32(ip + 16))}}
                                   : ZeekEnds{{Addr::v6(ip + 8), Addr::v6(ip + 24)}};
  if (flags & kHasPorts) [[likely]] {
    ends.ports[0] = load_be16(header.data);
    ends.ports[1] = load_be16(header.data + 2);
  } else if (is_icmp(packet)) {
    ends.ports[0] = header[0];
    ends.ports[1] = header[1];
    for (const auto& [proto, question, answer] : kPairs) {
      if (proto == packet.layers.proto && (header[0] == question || header[0] == answer))
        ends.ports[1] = header[0] ^ question ^ answer;
    }
  }
  return ends;
}

[[gnu::flatten]] std::optional<Flow> zeek_key_of(const Packet& packet) {
  const std::optional<ZeekEnds> ends = zeek_ends_of(packet);
  if (!ends) return std::nullopt;
  const Side low = ends->side();
  return Flow{ends->addresses[low], ends->addresses[1 - low], ends->ports[low], ends->ports[1 - low],
              packet.layers.proto};
}

// Whether the first packet that is seen comes from the responder.
bool starts_flipped(const Packet& packet, const ZeekEnds& ends, const Segment& segment) {
  const Addr& receiver = ends.addresses[1];
  const bool is_to_many = receiver.is_v4() ? static_cast<uint32_t>(receiver.lo) >> 28 >= 14 : receiver.hi >> 56 == 0xff;
  if (is_to_many || segment.is_opening() || !(packet.layers.flags & (kHasTcp | kHasUdp))) return false;
  if (segment.has(Segment::kSyn)) return speaker_by_ports(ends.ports[0], ends.ports[1]) != Speaker::Client;
  return guess_speaker(sample_of(packet, payload_of(packet).captured, segment.length)) == Speaker::Server;
}

// Finds the connection of each packet. `State` starts as zeros, and has a `connection`.
template <class State>
class ZeekTracker : public Tracker {
 public:
  size_t state_size() const override { return sizeof(State); }

  [[gnu::flatten]] int64_t add(void* memory, const TrackerInput& input) final {
    State& state = *static_cast<State*>(memory);
    ZeekConnection& connection = state.connection;
    const Packet& packet = input.packet();
    const std::optional<ZeekEnds> ends = zeek_ends_of(packet);
    if (!ends) return kEmpty;
    const bool is_tcp = packet.layers.flags & kHasTcp;
    const Payload payload = payload_of(packet);
    Segment segment = is_tcp ? segment_of(packet, payload) : Segment{};
    segment.side = ends->side();
    const int64_t after_ip = ip_length(packet) - (packet.layers.transport - packet.layers.network);
    segment.length = std::max<int64_t>(0, is_icmp(packet) ? after_ip - 8 : payload.length);
    if (connection.is_open() && connection.is_ended_by(segment)) end(&state);
    const bool opens = !connection.is_open();
    if (opens) {
      const bool is_flipped = starts_flipped(packet, *ends, segment);
      connection.open(segment.side ^ static_cast<Side>(is_flipped), is_flipped, packet.ts);
    }
    const uint16_t port = ends->ports[segment.side == connection.originator()];
    const int64_t deadline =
        is_tcp ? connection.add_tcp(segment, load<uint16_t>(transport_bytes(packet).data + 14) != 0, packet.ts,
                                    input.clock, (port >= 21 && port <= 23) || port == 513 ? kHour : 300 * kSecond)
               : connection.add_datagram(
                     segment, packet.layers.flags & kHasUdp, packet.ts, input.clock,
                     port == 53 || port == 137 || port == 5353 || port == 5355 ? 10 * kSecond : 60 * kSecond);
    note(state, input, segment, payload.captured, opens);
    return deadline;
  }

 private:
  virtual void note(State& state, const TrackerInput& input, const Segment& segment, Bytes payload, bool opens) = 0;
};

struct NamedConnection {
  ZeekConnection connection;
  uint64_t id;
};

class ConnFields final : public ZeekTracker<NamedConnection> {
 public:
  explicit ConnFields(const TrackerSetup& setup) : output_(setup.output) {}
  void end(void* state) override { *static_cast<NamedConnection*>(state) = {}; }

 private:
  void note(NamedConnection& state, const TrackerInput& input, const Segment& segment, Bytes, bool opens) override {
    if (opens) state.id = id_of_start(input.packet());
    output_.set(0, input.row, state.id);
    output_.set(1, input.row, segment.side == state.connection.originator());
    output_.set(2, input.row, opens);
  }

  TrackerOutput& output_;
};

struct MeasuredConnection {
  ZeekConnection connection;
  Coverage coverage[2];
  int64_t packets[2];
  int64_t ip_bytes[2];
  int64_t missed[2];  // that its history shows
  ServiceGuess service;
  const ApplicationProtocol* channel;
  uint32_t payloads;
  ServiceGuess inner;
  bool is_tunnel;
  const char* login;
  KeptPacket* first;
};

class ZeekConns final : public ZeekTracker<MeasuredConnection> {
 public:
  enum Output : uint8_t {
    kFirstPacket,
    kService,
    kInnerService,
    kLogin,
    kDuration,
    kState,
    kHistory,
    kMissed,
    kFirstOfSides
  };

  static std::vector<TrackerKind::Output> outputs() {
    return {{"packet", kPacket},         {"service", kString},    {"inner_service", kString}, {"login", kString},
            {"duration", tq::kDuration}, {"conn_state", kString}, {"history", kString},       {"missed_bytes", kInt},
            {"orig_bytes", kInt},        {"orig_pkts", kInt},     {"orig_ip_bytes", kInt},    {"resp_bytes", kInt},
            {"resp_pkts", kInt},         {"resp_ip_bytes", kInt}};
  }

  explicit ZeekConns(const TrackerSetup& setup) : heap_(setup.heap), output_(setup.output), probes_(setup.declared) {}

  void end(void* memory) override {
    auto& state = *static_cast<MeasuredConnection*>(memory);
    if (!state.first) return;
    give(state);
    for (Coverage& each : state.coverage) each.clear(heap_);
    std::pmr::polymorphic_allocator<>(&heap_).delete_object(state.first);
    state = {};
  }
  int64_t waiting_since(const void* state) const override {
    const KeptPacket* first = static_cast<const MeasuredConnection*>(state)->first;
    return first ? first->carrier().clock : kForever;
  }
  int64_t stop_waiting(void* state, int64_t /*deadline*/) override { return end(state), kEmpty; }

 private:
  // Enough for what comes before a STARTTLS.
  static constexpr uint32_t kMostPayloads = 24;

  void note(MeasuredConnection& state, const TrackerInput& input, const Segment& segment, Bytes payload,
            bool opens) override {
    const Packet& packet = input.packet();
    if (opens) {
      state.first = std::pmr::polymorphic_allocator<>(&heap_).new_object<KeptPacket>(heap_);
      state.first->keep(without_payload(packet), input.clock);
      output_.save_row(state.first->row);
    }
    ++state.packets[segment.side];
    state.ip_bytes[segment.side] += std::max<int64_t>(0, ip_length(packet));
    if (packet.layers.flags & kHasTcp) note_gaps(state, segment);

    if (payload.empty() || state.payloads == kMostPayloads || !names_services_ || segment.has(Segment::kRst)) return;
    ++state.payloads;
    if (!input.args[1].nulls[input.row]) state.channel = &protocol_of_channel(input.args[1].as<Bytes>()[input.row]);
    if (state.channel) return;
    const PayloadSample sample = sample_of(packet, payload, segment.length);
    if (!state.service.protocol()) state.service.add(segment.side, sample, probes_);
    if (state.service.protocol() && sample.is_tcp) note_what_is_inside(state, segment.side, sample);
  }

  // What follows a STARTTLS or goes through a proxy, and how the client logs in.
  void note_what_is_inside(MeasuredConnection& state, Side side, const PayloadSample& sample) const {
    using namespace std::string_view_literals;
    const std::string_view service = state.service.protocol()->name;
    const std::string_view text = sample.text();
    if (service == "tls") return void(state.payloads = kMostPayloads);
    state.is_tunnel |= service == "socks" || text.starts_with("CONNECT ");
    if (!state.inner.protocol() &&
        (state.is_tunnel || (text.size() > 9 && text.starts_with("\x16\x03") && text[5] == 1))) {
      state.inner.add(side, sample, probes_);
      if (state.inner.protocol() == state.service.protocol()) state.inner = {};
    }
    if (state.login || (service != "ldap" && service != "smb" && service != "dcerpc")) return;
    // The object identifier of Kerberos, and the number of a request's token (RFC 4121).
    state.login = text.find("NTLMSSP\0"sv) != text.npos                ? "ntlm"
                  : text.find("\x86\xf7\x12\1\2\2\1\0"sv) != text.npos ? "kerberos"
                                                                       : nullptr;
  }

  // A gap is certain once its receiver has acknowledged it.
  void note_gaps(MeasuredConnection& state, const Segment& segment) {
    const Side peer = 1 - segment.side;
    state.coverage[segment.side].add(segment, heap_);
    if (!segment.has(Segment::kAck) || segment.has(Segment::kRst)) return;
    state.coverage[peer].acknowledge(segment.ack, heap_);
    if (state.coverage[peer].missed() <= state.missed[peer] || !state.connection.is_acknowledged(peer)) return;
    state.missed[peer] = state.coverage[peer].missed();
    if (!segment.has(Segment::kFin)) state.connection.note_gap(peer);
  }

  void give(const MeasuredConnection& state) {
    const ZeekConnection& connection = state.connection;
    const Row row = output_.add_record(Bytes::of(state.first->row));
    if (output_.wants(kFirstPacket)) output_.set(kFirstPacket, row, copy_packet(state.first->packet(), *output_.arena));
    const ApplicationProtocol* service = state.channel ? state.channel : state.service.protocol();
    if (service) output_.set(kService, row, Bytes::of(service->name));
    if (state.inner.protocol()) output_.set(kInnerService, row, Bytes::of(state.inner.protocol()->name));
    if (state.login) output_.set(kLogin, row, Bytes::of(state.login));
    output_.set(kDuration, row, connection.duration());
    output_.set(kState, row, Bytes::of(connection.state(state.first->packet().layers.proto)));
    if (!connection.history().empty()) output_.set(kHistory, row, output_.arena->copy(connection.history()));
    output_.set(kMissed, row,
                connection.was_established() ? state.coverage[0].missed() + state.coverage[1].missed() : 0);
    for (const Side side : {0, 1}) {
      const size_t first = kFirstOfSides + 3 * (side ^ connection.originator());
      output_.set(first, row, connection.size(side));
      output_.set(first + 1, row, state.packets[side]);
      output_.set(first + 2, row, state.ip_bytes[side]);
    }
  }

  Heap& heap_;
  TrackerOutput& output_;
  ServiceProbes probes_;
  const bool names_services_ = output_.wants(kService) || output_.wants(kInnerService) || output_.wants(kLogin);
};

const bool kZeekConnsRegistered[] = {
    define("_conn_key", "", {kPacket}, kFlow, [](const Packet& packet) { return zeek_key_of(packet); },
           {.cost = 8, .reach = Reach::Headers}),
    define("_conn_port", "", {kPacket, kBool}, kInt,
           [](const Packet& packet, bool is_senders) {
             const std::optional<ZeekEnds> ends = zeek_ends_of(packet);
             return ends ? std::optional<int64_t>(ends->ports[!is_senders]) : std::nullopt;
           },
           {.bits = 16, .cost = 8, .reach = Reach::Headers}),
    define("_conn_uid", "", {kInt}, kString, [](uint64_t id) { return uid_text('C', id); }, {.cost = 30}),
    register_tracker({
        .name = "_conn_fields",
        .key = "_conn_key",
        .outputs = {{"_conn_id", kInt}, {"_conn_from_orig", kBool}, {"_conn_starts", kBool}},
        .make = [](const TrackerSetup& setup) { return std::make_unique<ConnFields>(setup); },
        .lifetime = kShortMemory,
    }),
    register_tracker({
        .name = "zeek_conns",
        .key = "_conn_key",
        .gives = TrackerKind::Gives::Records,
        .outputs = ZeekConns::outputs(),
        .make = [](const TrackerSetup& setup) { return std::make_unique<ZeekConns>(setup); },
        .saves_rows = true,
        .parses_messages = true,
        .lifetime = kShortMemory,
    }),
    register_yielding_protocol({"conn", R"(
type conn at _frame(_packet) when _conn_id(_packet) is not null {   # The packet's connection, as Zeek would draw it
  uid = _conn_uid(_conn_id(_packet))           # Its name, which is the same in every run
  starts = _conn_starts(_packet)               # This is its first packet
  from_orig = _conn_from_orig(_packet)         # Its originator sent this
  orig_h = if(from_orig, src, dst)             # The originator's address
  orig_p = _conn_port(_packet, from_orig)      # Its port; for ICMP, the type
  resp_h = if(from_orig, dst, src)             # The responder's address
  resp_p = _conn_port(_packet, not from_orig)  # Its port; for ICMP, the type of the answer, or else the code
})"}),
};

}  // namespace
}  // namespace tq
