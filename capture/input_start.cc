#include "capture/input_start.h"

#include "capture/bytes/blocks.h"
#include "capture/bytes/decoder.h"

namespace tq {

InputStart::InputStart(InputPath& input, const StopSignal& stop)
    : input_(input), file_(input.path, unheard_, stop, input.peeked.get()) {}

InputStart::~InputStart() {
  if (file_.is_stream() && input_.peeked) *input_.peeked = file_.release();
}

void InputStart::decode(std::string_view stored, size_t size) {
  const Compression* compression = find_compression(stored);
  if (!compression) return void(text_ = stored.substr(0, size));
  text_.resize(size);
  Bytes input = Bytes::of(stored);
  std::span<uint8_t> room(reinterpret_cast<uint8_t*>(text_.data()), size);
  try {
    const std::unique_ptr<Decoder> decoder = compression->make_decoder();
    for (size_t before = 0; !room.empty() && before != input.size + room.size();) {
      before = input.size + room.size();
      decoder->decode(input, room);
    }
  } catch (const DamageError&) {  // NOLINT(bugprone-empty-catch): the run reports it
  }
  text_.resize(size - room.size());
}

const std::string& InputStart::read(size_t size, bool (*suffices)(std::string_view)) {
  constexpr int kPatience = 200;
  constexpr size_t kMostStored = 16 << 20;
  std::string_view stored = file_.peek(std::min(size, kCompressionMagicSize));
  for (bool has_ended = false;;) {
    decode(stored, size);
    is_whole_ = has_ended && text_.size() < size;
    if (has_ended || text_.size() >= size || stored.size() >= kMostStored) return text_;
    if (suffices && suffices(text_) && file_.would_wait(kPatience)) return text_;
    const size_t before = stored.size();
    stored = file_.peek_more(std::max<size_t>(before, 4096));
    has_ended = stored.size() == before;
  }
}

}  // namespace tq
