// `messages` and `message_heads`: replace packets by the application messages that they complete and, if
// they are asked for, by the files that those carry.
#include "connections/connection_tracker.h"
#include "connections/open_files.h"
#include "connections/replies.h"
#include "functions/lift.h"
#include "protocols/application/files/file_parsers.h"
#include "protocols/application/made_messages.h"

namespace tq {
namespace {

class MessagesTracker final : public ConnectionTracker, private FileOwner {
 public:
  enum Output : uint8_t {
    kRecord,
    kIsFromClient,
    kIsFromClientField,
    kExchange,
    kRequest,
    kFacts,
    kSessionFacts,
    kRequestFacts,
    kSeq,
    kDnsReplies,
    kHttpReplies,
    kParsedAs,
    kFirstOfFile
  };

  static std::vector<TrackerKind::Output> outputs() {
    std::vector<TrackerKind::Output> all = {{"packet", kPacket},
                                            {"from_client", kBool},
                                            {"_from_client", kBool},
                                            {"exchange", kInt},
                                            {"request", kPacket},
                                            {"_message_facts", kBytes},
                                            {"_connection_facts", kBytes},
                                            {"request._message_facts", kBytes},
                                            {"_message_seq", kInt},
                                            {"_dns_replies", list_of(kInt), 64, true},
                                            {"_http_replies", list_of(kInt), 64, true},
                                            {"parsed_as", kString}};
    std::ranges::copy(OpenFiles::outputs(), std::back_inserter(all));
    return all;
  }

  MessagesTracker(const TrackerSetup& setup, bool waits_for_bodies)
      : ConnectionTracker(setup,
                          {.takes_late = true,
                           .follows_bodies = waits_for_bodies,
                           .pairs = wants_any(setup, {kExchange, kRequest, kRequestFacts, kDnsReplies, kHttpReplies}),
                           .keeps_requests = wants_any(setup, {kRequest, kRequestFacts}),
                           .knows_client = true,
                           .decrypts = true}),
        passes_others_(setup.protocols.empty()),
        stops_at_data_(std::ranges::count(setup.protocols, "handshakes") &&
                       !std::ranges::count(setup.protocols, "tls") && !std::ranges::count(setup.protocols, "dtls") &&
                       !std::ranges::count(setup.protocols, "quic")),
        gives_handshakes_(std::ranges::count(setup.protocols, "handshakes")) {
    if (std::ranges::count(setup.protocols, "file"))
      files_.emplace(setup, kFirstOfFile, static_cast<FileOwner&>(*this));
    follows_datagrams_ = reads_files = files_.has_value();
    for (const ApplicationProtocol* each : parsed(false)) follows_datagrams_ |= wants(*each);
  }

  size_t state_size() const override { return sizeof(State) + (files_ ? sizeof(OpenFiles::List) : 0); }
  int64_t waiting_since(const void* state) const override {
    const int64_t since = ConnectionTracker::waiting_since(state);
    return files_ ? std::min(since, OpenFiles::waiting_since(files_of(state))) : since;
  }
  int64_t stop_waiting(void* state, int64_t deadline) override {
    deadline = ConnectionTracker::stop_waiting(state, deadline);
    if (files_) files_->give_up_all(files_of(state));
    return deadline;
  }

 private:
  static OpenFiles::List& files_of(const void* state) {
    return *reinterpret_cast<OpenFiles::List*>(const_cast<State*>(static_cast<const State*>(state)) + 1);
  }

  bool wants(const ApplicationProtocol& each) const override {
    return is_listed(each) || (files_ && carries_files(each));
  }
  bool is_listed(const ApplicationProtocol& each) const {
    return ConnectionTracker::wants(each) || (gives_handshakes_ && has_handshake(each));
  }
  static bool has_handshake(const ApplicationProtocol& each) { return each.gives_facts && each.names_server; }
  MessageParser* parser_for(const ApplicationProtocol& each) override {
    return files_ ? make_file_parser(each, channel_, heap) : each.make_parser(heap);
  }
  CarriedFile* open_file(const FileStart& start) override {
    const Carrier first = carrier_in_stream();
    FileStart marked = start;
    marked.is_decrypted = depth > 0;
    return files_ && first.packet ? files_->open(files_of(state_), marked, side, first) : nullptr;
  }
  void clear(State& state) override {
    if (files_) files_->close_all(files_of(&state));
  }

  const PendingRequest* request_of(Side asker, uint64_t pair) const override { return find_request(asker, pair); }
  int64_t packet_time() const override { return packet ? packet->ts : kLongAgo; }
  void describe_file(Row row, const Packet& first, Side sender, bool is_decrypted,
                     const PendingRequest* request) override {
    if (output_.wants(kRecord)) {
      Arena& arena = *output_.arena;
      output_.set(kRecord, row,
                  is_decrypted ? with_messages(first, {}, {}, arena, kUnclaimedData, true) : copy_packet(first, arena));
    }
    for (const Output each : {kIsFromClient, kIsFromClientField})
      output_.set(each, row, sender == state_->connection.client());
    output_.set(kParsedAs, row, Bytes::of("file"));
    if (!request) return;
    output_.set(kExchange, row, request->exchange);
    if (output_.wants(kRequest)) output_.set(kRequest, row, copy_packet(request->record.packet(), *output_.arena));
  }

  static bool wants_any(const TrackerSetup& setup, std::initializer_list<Output> outputs) {
    return std::ranges::any_of(outputs, [&](Output output) { return setup.output.wants(output); });
  }

  bool follows(const Packet& each) const override { return follows_datagrams_ || (each.layers.flags & kHasTcp); }

  void add_other(const TrackerInput& input) override {
    if (passes_others_ && input.packet().layers.proto != kProtoTcp)
      output_.set(kRecord, output_.add_record(), input.packet());
  }

  void add_packet(State& state, const TrackerInput& input, const Segment& segment, const Payload& payload,
                  bool) override {
    has_given_ = false;
    if (files_) {
      channel_ = input.args[1].nulls[input.row] ? Bytes{} : input.args[1].as<Bytes>()[input.row];
      if (!channel_.empty() && (!dialogue_of(state) || (input.packet().layers.flags & kHasUdp)))
        take_as_bodies(state, protocol_of_channel(channel_));
    }
    read_payload(state, input, segment, payload);
    if (const Dialogue* dialogue = stops_at_data_ ? dialogue_of(state) : nullptr;
        dialogue && dialogue->is_past_handshake())
      make_opaque(state);
    if (has_given_ || !passes_others_ || (input.packet().layers.flags & kHasTcp)) return;
    const Row row = output_.add_record();
    output_.set(kRecord, row, input.packet());
    for (const Output each : {kIsFromClient, kIsFromClientField})
      output_.set(each, row, state.connection.is_from_client(segment));
  }

  // So that a type with no `frame` can read it, as it reads a segment.
  void read_decrypted(Bytes data, bool is_parsed) override {
    if (passes_others_ && !is_parsed) add({.bytes = data, .tag = kUnclaimedData});
  }

  void receive(const Found& found) override {
    if (!found.is_end || (files_ && !is_listed(*found.protocol))) return;
    has_given_ = true;
    const Message& message = found.message;
    const Packet& carrier = *found.carrier.packet;
    const Row row = output_.add_record(found.carrier.row);
    Arena& arena = *output_.arena;
    if (output_.wants(kRecord)) {
      const Bytes payload = payload_of(carrier).captured;
      const bool is_all = message.bytes.empty()
                              ? message.part.empty()
                              : message.bytes.data == payload.data && message.bytes.size == payload.size &&
                                    (carrier.layers.flags & kHasTcp) && !carrier.reassembled;
      output_.set(kRecord, row,
                  !is_all || message.tag
                      ? with_messages(carrier, message.bytes, message.part, arena, message.tag, found.is_decrypted)
                  : found.carrier.row ? copy_packet(carrier, arena)
                                      : carrier);
    }
    for (const Output each : {kIsFromClient, kIsFromClientField})
      output_.set(each, row, found.side == state_->connection.client());
    output_.set(kExchange, row, found.exchange);
    if (found.protocol)
      output_.set(kParsedAs, row,
                  Bytes::of(found.protocol->fields.empty() || has_handshake(*found.protocol) ? found.protocol->name
                                                                                             : found.protocol->fields));
    output_.set(kSeq, row, int64_t{found.seq});
    for (const Output facts : {kFacts, kSessionFacts}) {
      if (output_.wants(facts) && !message.facts.empty()) output_.set(facts, row, arena.copy(message.facts));
    }
    if (!found.request) return;
    const PendingRequest& request = *found.request;
    if (output_.wants(kRequest)) output_.set(kRequest, row, copy_packet(request.record.packet(), arena));
    if (output_.wants(kRequestFacts) && !request.facts.empty())
      output_.set(kRequestFacts, row, arena.copy(request.facts));
    if (!output_.wants(kDnsReplies) && !output_.wants(kHttpReplies)) return;
    const Reply reply{found.seq, true, request.ts};
    for (const Output replies : {kDnsReplies, kHttpReplies})
      output_.set(replies, row, list_of_replies({&reply, 1}, arena));
  }

  const bool passes_others_;
  const bool stops_at_data_;  // of TLS, DTLS and QUIC
  const bool gives_handshakes_;
  bool follows_datagrams_ = false;
  bool has_given_ = false;
  std::optional<OpenFiles> files_;
  Bytes channel_;  // what was announced of the packet that is being added
};

bool register_messages(const char* name, bool waits_for_bodies) {
  return register_tracker({
      .name = name,
      .key = "_flow",
      .gives = TrackerKind::Gives::Records,
      .outputs = MessagesTracker::outputs(),
      .make = [=](const TrackerSetup& setup) { return std::make_unique<MessagesTracker>(setup, waits_for_bodies); },
      .saves_rows = true,
      .parses_messages = true,
      .lifetime = kShortMemory,
  });
}

const bool kMessagesRegistered[] = {register_messages("messages", true), register_messages("message_heads", false)};

}  // namespace
}  // namespace tq
