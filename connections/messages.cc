// `messages` and `message_heads`: replace packets by the application messages that they complete.
#include "connections/connection_tracker.h"
#include "connections/replies.h"
#include "functions/lift.h"

namespace tq {
namespace {

class MessagesTracker final : public ConnectionTracker {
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
    kHttpReplies
  };

  static std::vector<TrackerKind::Output> outputs() {
    return {{"packet", kPacket},
            {"from_client", kBool},
            {"_from_client", kBool},
            {"exchange", kInt},
            {"request", kPacket},
            {"_message_facts", kBytes},
            {"_connection_facts", kBytes},
            {"request._message_facts", kBytes},
            {"_message_seq", kInt},
            {"_dns_replies", list_of(kInt), 64, true},
            {"_http_replies", list_of(kInt), 64, true}};
  }

  MessagesTracker(const TrackerSetup& setup, bool waits_for_bodies)
      : ConnectionTracker(setup,
                          {.takes_late = true,
                           .follows_bodies = waits_for_bodies,
                           .pairs = wants_any(setup, {kExchange, kRequest, kRequestFacts, kDnsReplies, kHttpReplies}),
                           .keeps_requests = wants_any(setup, {kRequest, kRequestFacts}),
                           .knows_client = true}),
        passes_others_(setup.protocols.empty()) {
    for (const ApplicationProtocol* each : parsed(false)) follows_datagrams_ |= wants(*each);
  }

 private:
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
    read_payload(state, input, segment, payload);
    if (has_given_ || !passes_others_ || (input.packet().layers.flags & kHasTcp)) return;
    const Row row = output_.add_record();
    output_.set(kRecord, row, input.packet());
    for (const Output each : {kIsFromClient, kIsFromClientField})
      output_.set(each, row, state.connection.is_from_client(segment));
  }

  void receive(const Found& found) override {
    if (!found.is_end) return;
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
                  !is_all || message.tag ? with_messages(carrier, message.bytes, message.part, arena, message.tag)
                  : found.carrier.row    ? copy_packet(carrier, arena)
                                         : carrier);
    }
    for (const Output each : {kIsFromClient, kIsFromClientField})
      output_.set(each, row, found.side == state_->connection.client());
    output_.set(kExchange, row, found.exchange);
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
  bool follows_datagrams_ = false;
  bool has_given_ = false;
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
