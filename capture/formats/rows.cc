// Files of rows. Their decoder takes all the bytes, and makes records that are not in the file.
#include "capture/formats/foreign_file.h"
#include "capture/packet_buffer.h"

namespace tq {
namespace {

class RowFramer final : public Framer {
 public:
  RowFramer(const RowInput& input, const FramerContext& context, InputMemory& input_memory)
      : decoder_(input.open(context.file, context.report)),
        origin_(context.origins.add({.link_type = kLinkRawRecord,
                                     .nanoseconds = true,
                                     .file = context.file,
                                     .row_input = input.number,
                                     .lateness = input.lateness})),
        reservation_(input_memory) {}

  size_t frame(Bytes /*bytes*/, PacketRoom& /*room*/) override { return 0; }

  bool decode(std::optional<Bytes> bytes, PacketBuffer& buffer) override {
    if (bytes) decoder_->add(*bytes, buffer.flush);
    const bool has_more = decoder_->read([&](Bytes record, int64_t ts) {
      buffer.make_room();
      buffer.room.add(buffer.keep(record), record.size, 0, ts, origin_);
    });
    reservation_.grow_to(decoder_->memory(), "a row or a batch of " + origin_->file);
    if (decoder_->is_foreign) throw ForeignFileError(origin_->file + ": has none of the input's columns");
    damage = decoder_->damage;
    return has_more;
  }

 private:
  std::unique_ptr<RowDecoder> decoder_;
  const Origin* origin_;
  InputReservation reservation_;
};

}  // namespace

std::unique_ptr<Framer> make_row_framer(const RowInput& input, const FramerContext& context,
                                        InputMemory& input_memory) {
  return std::make_unique<RowFramer>(input, context, input_memory);
}

}  // namespace tq
