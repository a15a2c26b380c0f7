// `stream_data`: replaces packets by the bytes that they add to their streams, decrypted if there are keys.
#include "connections/connection_tracker.h"
#include "connections/tls/key_log.h"
#include "functions/lift.h"
#include "protocols/application/tls/syntax.h"

namespace tq {
namespace {

class StreamDataTracker final : public ConnectionTracker {
 public:
  enum Output : uint8_t { kRecord, kIsFromClient, kIsFromClientField, kData, kMissed, kIsDecrypted };

  static std::vector<TrackerKind::Output> outputs() {
    return {{"packet", kPacket}, {"from_client", kBool}, {"_from_client", kBool},
            {"data", kBytes},    {"missed", kInt},       {"is_decrypted", kBool}};
  }

  explicit StreamDataTracker(const TrackerSetup& setup)
      : ConnectionTracker(setup, {.takes_late = true, .knows_client = true, .decrypts = true, .drops_padding = false}) {
  }

 private:
  void add_packet(State& state, const TrackerInput& input, const Segment& segment, const Payload& payload,
                  bool) override {
    if (input.packet().layers.flags & kHasTcp) return void(read_payload(state, input, segment, payload));
    const Carrier carrier{&input.packet()};
    side = segment.side;
    if (!payload.captured.empty()) give(carrier, payload.captured, 0);
    if (payload.captured.size < segment.length) give(carrier, {}, segment.length - payload.captured.size);
  }

  // A connection goes to its dialogue from a hello on for which there is a key.
  bool takes_bytes(Bytes bytes, uint64_t missing) override {
    if (dialogue_of(*state_)->has_protocol() || starts_session_with_key(bytes)) return false;
    give(carrier_in_stream(), bytes, missing);
    return true;
  }

  bool starts_session_with_key(Bytes bytes) {
    if (!keys || !keys->may_have_keys(*packet->origin)) return false;
    const bool has_record = has_tls_record(bytes) && bytes[0] == kTlsHandshake;
    if (!has_record && !has_ssl2_hello(bytes)) return false;
    Arena arena;
    const Bytes message = has_record ? bytes.from(kTlsRecordHeader) : handshake_bytes(bytes, arena).value_or(Bytes{});
    const TlsHello hello(message);
    if (!starts_tls_hello(message) || !hello.is_client || hello.random.size < sizeof(TlsRandom)) return false;
    const auto has = [&](KeyLabel label) {
      return !keys->find(label, load<TlsRandom>(hello.random.data), *packet->origin).empty();
    };
    // Live, the keys are yet to be written.
    return (keys->source.is_live && keys->source.file) || has(KeyLabel::Master) || has(KeyLabel::ClientTraffic) ||
           has(KeyLabel::ServerTraffic);
  }

  void read_decrypted(Bytes data, bool /*is_parsed*/) override {
    if (depth == 1) give(carrier_in_stream(), data, 0);
  }
  void miss_decrypted(uint64_t count) override {
    if (depth == 1) give(carrier_in_stream(), {}, count);
  }

  void give(const Carrier& carrier, Bytes data, uint64_t missed) {
    if (!carrier.packet) return;
    const Row row = output_.add_record(carrier.row);
    if (output_.wants(kRecord)) output_.set(kRecord, row, copy_packet(*carrier.packet, *output_.arena));
    for (const Output each : {kIsFromClient, kIsFromClientField})
      output_.set(each, row, side == state_->connection.client());
    if (output_.wants(kData)) output_.set(kData, row, output_.arena->copy(data));
    output_.set(kMissed, row, missed);
    output_.set(kIsDecrypted, row, depth > 0);
  }

  bool wants(const ApplicationProtocol& each) const override { return each.name == "tls"; }
  void receive(const Found& /*found*/) override {}
  void give_up() override {}
};

const bool kStreamDataRegistered = register_tracker({
    .name = "stream_data",
    .key = "_flow",
    .gives = TrackerKind::Gives::Records,
    .outputs = StreamDataTracker::outputs(),
    .make = [](const TrackerSetup& setup) { return std::make_unique<StreamDataTracker>(setup); },
    .saves_rows = true,
    .lifetime = kShortMemory,
});

}  // namespace
}  // namespace tq
