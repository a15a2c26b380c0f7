// `reassemble`: gives each packet the messages that it completes.
#include "connections/connection_tracker.h"
#include "functions/lift.h"
#include "protocols/application/made_messages.h"

namespace tq {
namespace {

class ReassembleTracker final : public ConnectionTracker {
 public:
  explicit ReassembleTracker(const TrackerSetup& setup) : ConnectionTracker(setup, {.guesses_early = true}) {}

 private:
  void add_other(const TrackerInput& input) override { output_.set(0, input.row, input.packet()); }

  void add_packet(State& state, const TrackerInput& input, const Segment& segment, const Payload& payload,
                  bool) override {
    const Packet& added = input.packet();
    joined_.clear();
    in_place_ = {payload.captured.data, 0};
    payload_ = payload.captured;
    const bool is_new = read_payload(state, input, segment, payload);
    const Bytes messages = joined_.empty() ? in_place_ : Bytes::of(joined_);
    if (messages.size + sizeof(AnnexTrailer) > Packet::kLargestAnnex) ++report_.incomplete_messages;
    const bool is_tcp = added.layers.flags & kHasTcp;
    // As it is, a segment that the snap length cut shows what it can.
    const bool stays =
        messages.empty()
            ? !is_tcp || segment.length == 0 || (is_new && payload.captured.size < segment.length)
            : is_tcp && messages.data == payload_.data && messages.size == payload_.size && !added.reassembled;
    output_.set(0, input.row, stays ? added : with_messages(added, messages, {}, *output_.arena));
  }

  void receive(const Found& found) override {
    // A packet can show only messages that are told by their bytes.
    if (is_made_message(found.message.tag)) return;
    const Bytes bytes = found.message.bytes;
    if (joined_.empty() && bytes.data == in_place_.data + in_place_.size &&
        in_place_.size + bytes.size <= payload_.size) {
      in_place_.size += bytes.size;
      return;
    }
    if (joined_.empty()) joined_ = in_place_.text();
    joined_ += bytes.text();
  }

  // Only TCP is joined, and what a datagram's messages add to it.
  bool wants(const ApplicationProtocol& each) const override {
    return ConnectionTracker::wants(each) &&
           (each.names_server || (packet && packet->layers.flags & kHasTcp) || !packet);
  }

  Bytes payload_;
  Bytes in_place_;  // the messages, for as long as they are the start of the payload
  std::string joined_;
};

const bool kReassembleRegistered = register_tracker({
    .name = "reassemble",
    .key = "_flow",
    .gives = TrackerKind::Gives::Packets,
    .outputs = {{"packet", kPacket}},
    .make = [](const TrackerSetup& setup) { return std::make_unique<ReassembleTracker>(setup); },
    .follows = "_aal5",
    .parses_messages = true,
    .lifetime = kShortMemory,
});

}  // namespace
}  // namespace tq
