// The fields of a packet that depend on the others of its connection. Each part of a state is there only if the plan
// reads a field that needs it.
#include "connections/connection_tracker.h"
#include "connections/replies.h"
#include "connections/service.h"
#include "connections/tcp_analysis.h"
#include "functions/lift.h"
#include "types/protocol.h"

namespace tq {
namespace {

class FieldTracker final : public ConnectionTracker {
 public:
  enum Output : uint8_t {
    kFindings,
    kWindow,
    kScale,
    kAckRtt,
    kInitialRtt,
    kRto,
    kInFlight,
    kDuplicateNumber,
    kSincePrevious,
    kSinceFirst,
    kRelativeSeq,
    kRelativeAck,
    kIsFromClient,
    kDnsReplies,
    kHttpReplies,
    kService,
    kServerName,
    kTlsName,
    kInnerService,
    kFacts,
  };

  static std::vector<TrackerKind::Output> outputs() {
    return {{"_tcp_findings", kInt, 16},     {"_tcp_window", kInt, 30},           {"_tcp_scale", kInt},
            {"_tcp_ack_rtt", kDuration},     {"_tcp_initial_rtt", kDuration},     {"_tcp_rto", kDuration},
            {"_tcp_in_flight", kInt, 32},    {"_tcp_duplicate_number", kInt, 32}, {"_tcp_since_previous", kDuration},
            {"_tcp_since_first", kDuration}, {"_tcp_relative_seq", kInt, 32},     {"_tcp_relative_ack", kInt, 32},
            {"_from_client", kBool},         {"_dns_replies", list_of(kInt)},     {"_http_replies", list_of(kInt)},
            {"_service", kString},           {"_server_name", kString},           {"_tls_name", kString},
            {"_inner_service", kString},     {"_connection_facts", kBytes}};
  }

  explicit FieldTracker(const TrackerSetup& setup)
      : ConnectionTracker(setup, {.follows_bodies = setup.output.wants(kHttpReplies),
                                  .pairs = wants_any(setup.output, kDnsReplies, kHttpReplies),
                                  .knows_client = setup.output.wants(kIsFromClient) || setup.output.wants(kFacts),
                                  .decrypts = wants_any(setup.output, kDnsReplies, kHttpReplies) ||
                                              setup.output.wants(kInnerService)}) {
    if (output_.wants(kService) || output_.wants(kInnerService)) probes_.emplace(setup.declared);
    const auto place = [&](bool is_wanted, size_t size) { return is_wanted ? std::exchange(size_, size_ + size) : 0; };
    times_at_ = place(wants_any(output_, kSincePrevious, kSinceFirst), sizeof(Times));
    names_at_ = place(wants_any(output_, kService, kFacts), sizeof(Names));
    inner_at_ = place(output_.wants(kInnerService), sizeof(ServiceGuess));
    analysis_at_ = place(wants_any(output_, kFindings, kDuplicateNumber), sizeof(TcpAnalysis));
  }

  size_t state_size() const override { return size_; }
  void fetch(const void* state) const override {
    ConnectionTracker::fetch(state);
    if (analysis_at_) reinterpret_cast<const TcpAnalysis*>(static_cast<const uint8_t*>(state) + analysis_at_)->fetch();
  }

 private:
  // Above the findings.
  static constexpr int64_t kResentBit = 0x8000;

  struct Times {
    int64_t first;
    int64_t last;
    bool has_any;
  };
  // Bytes in the heap.
  struct Text {
    uint8_t* data;
    size_t size;
  };
  struct Names {
    Text server;
    Text tls;
    Text facts;
    uint32_t payloads;
    ServiceGuess service;
  };

  static bool wants_any(const TrackerOutput& output, size_t first, size_t last) {
    return std::any_of(&output.columns[first], &output.columns[last] + 1, [](auto* column) { return column; });
  }
  template <class T>
  static T& part(State& state, size_t offset) {
    return *reinterpret_cast<T*>(reinterpret_cast<uint8_t*>(&state) + offset);
  }

  bool follows(const Packet& each) const override { return (each.layers.flags & kHasTcp) || follows_datagrams_; }

  bool wants(const ApplicationProtocol& each) const override {
    return (output_.wants(kDnsReplies) && each.has_fields_of("dns")) ||
           (output_.wants(kHttpReplies) && each.name == "http") || (output_.wants(kServerName) && each.names_server) ||
           (output_.wants(kTlsName) && each.names_server && each.gives_facts) ||
           (output_.wants(kFacts) && each.gives_facts);
  }

  void add_packet(State& state, const TrackerInput& input, const Segment& segment, const Payload& payload,
                  bool reopens) override {
    const Row row = input.row;
    output_.set(kIsFromClient, row, state.connection.is_from_client(segment));
    if (input.packet().layers.flags & kHasTcp) add_tcp(state, input, segment, reopens);
    if (!names_at_ && !times_replies_) return;
    side_of_row_ = segment.side;
    if (names_at_) {
      add_names(state, input, segment, payload);
    } else {
      read_payload(state, input, segment, payload);
    }
    for (const Output output : {kDnsReplies, kHttpReplies}) {
      std::vector<Reply>& replies = replies_[output - kDnsReplies];
      if (!replies.empty()) output_.set(output, row, list_of_replies(replies, *output_.arena));
      replies.clear();
    }
  }

  void add_tcp(State& state, const TrackerInput& input, const Segment& segment, bool reopens) {
    const Packet& added = input.packet();
    const Row row = input.row;
    const Connection& connection = state.connection;
    if (numbers_) {
      output_.set(kRelativeSeq, row, int64_t{segment.seq - connection.base(segment.side).value_or(0)});
      output_.set(
          kRelativeAck, row,
          int64_t{segment.has(Segment::kAck) ? segment.ack - connection.base(1 - segment.side).value_or(0) : 0});
    }
    if (times_at_) {
      Times& times = part<Times>(state, times_at_);
      if (!times.has_any) times = {added.ts, added.ts, true};
      output_.set(kSincePrevious, row, saturated_subtract(added.ts, std::exchange(times.last, added.ts)));
      output_.set(kSinceFirst, row, saturated_subtract(added.ts, times.first));
    }
    const Bytes header = transport_bytes(added);
    if (!analysis_at_ || !header.has(0, 16) || header[12] < 0x50) return;
    if (added.layers.flags & kIsFragment) return part<TcpAnalysis>(state, analysis_at_).add_fragment(segment.side);
    TcpFindings found =
        part<TcpAnalysis>(state, analysis_at_).add(within_frame(segment, added), header, added.ts, heap);
    if (reopens) found.flags |= TcpFindings::kReusedPorts;
    output_.set(kFindings, row, found.flags | (found.is_resent ? kResentBit : 0));
    output_.set(kWindow, row, found.window);
    output_.set(kScale, row, found.scale);
    output_.set(kAckRtt, row, found.ack_rtt);
    output_.set(kInitialRtt, row, found.initial_rtt);
    output_.set(kRto, row, found.rto);
    output_.set(kInFlight, row, found.bytes_in_flight);
    output_.set(kDuplicateNumber, row, found.duplicate_ack_number);
  }

  // As `tcp.len` does, a segment ends with its frame even if the IP header claims more.
  static Segment within_frame(Segment segment, const Packet& added) {
    const int64_t excess = added.layers.network + ip_length(added) - std::max(added.len, added.caplen);
    if (excess > 0 && added.origin->link_type != kLinkAtmTrace)
      segment.length -= std::min<int64_t>(excess, segment.length);
    return segment;
  }

  void add_names(State& state, const TrackerInput& input, const Segment& segment, const Payload& payload) {
    Names& names = part<Names>(state, names_at_);
    if (output_.wants(kService) && names.service.is_open() && !payload.captured.empty() &&
        !segment.has(Segment::kRst)) {
      names.service.add(segment.side, sample_of(input.packet(), payload.captured, segment.length), *probes_);
    }
    if (!state.is_opaque) {
      names.payloads += segment.length > 0;
      const bool is_tcp = input.packet().layers.flags & kHasTcp;
      if (can_learn(state, names, is_tcp)) read_payload(state, input, segment, payload);
      if (!can_learn(state, names, is_tcp)) make_opaque(state);
    }
    if (const ApplicationProtocol* service = names.service.protocol())
      output_.set(kService, input.row, Bytes::of(service->name));
    if (const ApplicationProtocol* inner = inner_at_ ? part<ServiceGuess>(state, inner_at_).protocol() : nullptr)
      output_.set(kInnerService, input.row, Bytes::of(inner->name));
    // A later packet of the batch may change or free the state's copies.
    if (names.server.size && output_.wants(kServerName))
      output_.set(kServerName, input.row, output_.arena->copy(bytes_of(names.server)));
    if (names.tls.size && output_.wants(kTlsName))
      output_.set(kTlsName, input.row, output_.arena->copy(bytes_of(names.tls)));
    if (names.facts.size && output_.wants(kFacts))
      output_.set(kFacts, input.row, output_.arena->copy(bytes_of(names.facts)));
  }

  bool can_learn(State& state, const Names& names, bool is_tcp) const {
    // Enough for any handshake, or for what comes before a STARTTLS.
    constexpr uint32_t kMostPayloads = 128;
    if (times_replies_) return true;
    if (names.payloads > kMostPayloads) return false;
    const ApplicationProtocol* service = names.service.protocol();
    if (output_.wants(kService) && is_tcp && names.service.is_open()) return true;
    if (inner_at_ && is_tcp && part<ServiceGuess>(state, inner_at_).is_open()) return true;
    if (service && !is_tcp && !wants(*service) && !service->carries_others && !wants_one_beside(*service)) return false;
    const Dialogue* dialogue = dialogue_of(state);
    if (dialogue && dialogue->knows_all()) return false;
    return output_.wants(kFacts) || (output_.wants(kServerName) && !names.server.size) ||
           (output_.wants(kTlsName) && !names.tls.size);
  }

  void note_protocol(const ApplicationProtocol& each) override {
    if (depth ? !inner_at_ : !names_at_) return;
    ServiceGuess& service = depth ? part<ServiceGuess>(*state_, inner_at_) : part<Names>(*state_, names_at_).service;
    if (!service.protocol()) service.settle(&each);
  }

  void read_decrypted(Bytes data, bool /*is_parsed*/) override {
    if (inner_at_ && part<ServiceGuess>(*state_, inner_at_).is_open())
      part<ServiceGuess>(*state_, inner_at_).add(side, sample_of(*packet, data, data.size), *probes_);
  }

  void receive(const Found& found) override {
    if (!found.request || found.side != side_of_row_) return;
    replies_[protocol && protocol->has_fields_of("dns") ? 0 : 1].push_back(
        {found.seq, found.is_head, found.request->ts});
  }

  static Bytes bytes_of(Text text) { return {text.data, text.size}; }
  void assign(Text& text, Bytes bytes) {
    if (text.size != bytes.size) {
      if (text.size) heap.give_back(text.data, text.size);
      text = {bytes.empty() ? nullptr : static_cast<uint8_t*>(heap.take(bytes.size)), bytes.size};
    }
    std::copy_n(bytes.data, bytes.size, text.data);
  }
  void name_server(Bytes name) override {
    constexpr size_t kLongestName = 255;
    if (!names_at_) return;
    Names& names = part<Names>(*state_, names_at_);
    if (!names.server.size) assign(names.server, name.first(kLongestName));
    if (!names.tls.size && protocol->gives_facts && output_.wants(kTlsName))
      assign(names.tls, name.first(kLongestName));
  }
  void note_facts(Bytes facts) override {
    if (output_.wants(kFacts)) assign(part<Names>(*state_, names_at_).facts, facts);
  }

  // A message that is lost once its connection is named costs these fields nothing.
  void give_up() override {
    if (times_replies_ || (names_at_ && !part<Names>(*state_, names_at_).server.size)) ConnectionTracker::give_up();
  }

  void clear(State& state) override {
    if (analysis_at_) part<TcpAnalysis>(state, analysis_at_).clear(heap);
    if (times_at_) part<Times>(state, times_at_) = {};
    if (inner_at_) part<ServiceGuess>(state, inner_at_) = {};
    for (std::vector<Reply>& replies : replies_) replies.clear();
    if (!names_at_) return;
    Names& names = part<Names>(state, names_at_);
    assign(names.server, {});
    assign(names.tls, {});
    assign(names.facts, {});
    names = {};
  }

  const bool numbers_ = wants_any(output_, kRelativeSeq, kRelativeAck);
  const bool times_replies_ = wants_any(output_, kDnsReplies, kHttpReplies);
  const bool follows_datagrams_ =
      wants_any(output_, kIsFromClient, kDnsReplies) || wants_any(output_, kService, kFacts);
  std::optional<ServiceProbes> probes_;
  size_t size_ = sizeof(State);
  // Where each part is in a state; 0 if it is not.
  size_t times_at_ = 0;
  size_t names_at_ = 0;
  size_t inner_at_ = 0;
  size_t analysis_at_ = 0;
  Side side_of_row_ = 0;
  std::vector<Reply> replies_[2];
};

const bool kFieldTrackerRegistered[] = {
    register_tracker({
        .name = "_connections",
        .key = "_flow",
        .outputs = FieldTracker::outputs(),
        .make = [](const TrackerSetup& setup) { return std::make_unique<FieldTracker>(setup); },
        .lifetime = kShortMemory,
    }),
    register_protocol({"_connection", R"(
type _connection at _frame(_packet) {
  service = _service(_packet)             # The connection's application protocol, by its content; null while unknown
  server_name = _server_name(_packet)     # The name that its client asked for: in a TLS or QUIC hello, or HTTP's Host
  tls_name = _tls_name(_packet)           # The same, but only from a hello
  inner_service = _inner_service(_packet) # The protocol inside TLS, where that is decrypted
  decrypted = _is_decrypted(_packet)      # After `messages`: the message was inside TLS
  _answer = if(sport == 53 and dns.flags.response, _dns_message(_packet), null)
  _is_down = _from_client(_packet) == false or _answer is not null
  dns_name = _dns_name(_packet, if(_is_down, dst, src), if(_is_down, src, dst), _answer, _dns_question_name(_answer))   # The name that the client last resolved to the server's address
  _ports = concat(sport, " > ", dport, " ") ?? ""
  _marks = _tcp_marks(_tcp_findings(_packet), tcp.analysis.duplicate_ack_num ?? 0) ?? ""
  _offers = if(tcp.flags.syn, concat(concat(" mss=", tcp.options.mss_val) ?? "", concat(" ws=", tcp.options.wscale.multiplier) ?? "",
                                     if(tcp.options.sack_perm, " sack_perm", ""), if(tcp.options.timestamp.tsval is null, "", " timestamps")), "")
  _numbers = concat("[", _tcp_flag_names(tcp.flags), "] seq=", tcp.seq_rel, if(tcp.flags.ack, concat(" ack=", tcp.ack_rel), ""),
                    " win=", tcp.window_size, " len=", tcp.len, _offers)
  _about = _file_info ?? _short._detail
  info = concat(_marks, concat(_about, "; ") ?? "", _ports, _numbers) ?? concat(_ports, _short._info)   # The packet's line in the list
})"}),
    define("_time_of_request", "", {list_of(kInt), kInt}, kTime,
           [](List replies, int64_t seq) { return time_of_request(replies, seq); }),
};

}  // namespace
}  // namespace tq
