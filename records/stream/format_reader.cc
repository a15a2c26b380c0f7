// Tells the formats of rows apart, and turns the bytes of those that are text into whole lines.
#include "records/stream/format_reader.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text_file.h"
#include "records/stream/row_schema.h"

namespace tq {
namespace {

constexpr size_t kLongestRow = 4 << 20;

class TextReader final : public FormatReader {
 public:
  TextReader(std::string_view start, CellSink& sink) : FormatReader(sink), encoding_(wide_encoding_of(start)) {
    const std::string_view name = encoding_ ? encoding_ : "";
    unit_ = name.empty() ? 1 : name.starts_with("UTF-16") ? 2 : 4;
    low_byte_ = name.ends_with("BE") ? unit_ - 1 : 0;
  }

  void add(Bytes bytes, bool is_paused) override {
    more_ = bytes.empty() ? LineReader::More::Never : is_paused ? LineReader::More::Later : LineReader::More::Soon;
    undecoded_ += bytes.text();
    const size_t size = bytes.empty() ? undecoded_.size() : size_of_whole_lines();
    text_ += decoded_text(undecoded_.substr(0, size), encoding_, sink_.file);
    undecoded_.erase(0, size);
  }

  bool read() override {
    const size_t first = text_.find_first_not_of(" \t\n");
    if (!lines_ && first != text_.npos) {
      const bool is_array =
          text_[first] == '[' && text_.find('{', first) == text_.find_first_not_of(" \t\n", first + 1);
      lines_ = text_[first] == '{' || is_array                ? make_json_reader(sink_, *this)
               : text_.compare(first, 11, "#separator ") == 0 ? make_zeek_reader(sink_, *this)
                                                              : make_csv_reader(sink_, *this);
    }
    if (lines_) text_.erase(0, lines_->read(text_, more_));
    if (text_.size() + undecoded_.size() > kLongestRow) sink_.fail("the row after this is longer than 4 MiB");
    return false;
  }

  size_t memory() const override { return 2 * undecoded_.capacity() + text_.capacity(); }

 private:
  // A CR at the very end may yet be followed by its LF.
  size_t size_of_whole_lines() const {
    const auto is = [&](size_t at, char c) {
      const std::string_view unit = std::string_view(undecoded_).substr(at, unit_);
      return unit[low_byte_] == c && static_cast<size_t>(std::ranges::count(unit, '\0')) == unit_ - 1;
    };
    const size_t whole = undecoded_.size() / unit_ * unit_;
    for (size_t end = whole; end > 0; end -= unit_) {
      if (is(end - unit_, '\n') || (end < whole && is(end - unit_, '\r') && !is(end, '\r'))) return end;
    }
    return 0;
  }

  const char* encoding_;
  size_t unit_;
  size_t low_byte_;
  std::string undecoded_;
  std::string text_;
  LineReader::More more_ = LineReader::More::Soon;
  std::unique_ptr<LineReader> lines_;
};

}  // namespace

void CellSink::fail(std::string_view cause) const {
  throw RunError(fmt::format("{}:{}{}: {}", file, counts_rows ? " row " : "", line, cause));
}

void LineReader::refuse(std::string_view cause, bool is_unfinished) {
  if (!is_unfinished) sink_.fail(cause);
  owner_.damage = fmt::format("cut short in line {}", sink_.line);
}

// A stream starts with the size of its schema's message, which is a multiple of 8.
bool starts_arrow(std::string_view start) {
  if (start.size() < kBytesToTellRows) return false;
  const auto size = load<uint32_t>(start.data() + 4);
  return start.starts_with("ARROW1") ||
         (start.starts_with("\xff\xff\xff\xff") && size > 0 && size % 8 == 0 && size < kLongestRow);
}

bool may_hold_rows(std::string_view start) {
  if (start.empty() || start.starts_with("\n\r\r\n") || start.starts_with("PAR1\x15")) return false;
  const auto is_binary = [](char c) { return c >= 0 && c < ' ' && c != '\t' && c != '\n' && c != '\r' && c != '\x1a'; };
  if (starts_arrow(start) || std::ranges::none_of(start, is_binary)) return true;
  const auto is_wide_text = [&](char c) { return c == 0 || !is_binary(c); };
  return wide_encoding_of(start) && std::ranges::all_of(start.substr(0, kBytesToTellRows), is_wide_text);
}

bool is_enough_sample(std::string_view start) {
  if (starts_arrow(start)) return start.size() > 16 + load<uint32_t>(start.data() + 4);
  if (start.starts_with("#separator")) return start.find('\n', start.find("#types")) != start.npos;
  return std::ranges::count(start, '\n') >= (start.starts_with('{') ? 1 : 2);
}

// JSON names a field only in the rows that have it, and Arrow's first batch must be whole.
size_t useful_sample_size(std::string_view start) {
  return starts_arrow(start) || start.substr(0, 4).find('{') != start.npos ? 8 << 20 : 256 << 10;
}

std::unique_ptr<FormatReader> make_format_reader(std::string_view start, CellSink& sink) {
  if (starts_arrow(start)) return make_arrow_reader(sink);
  return std::make_unique<TextReader>(start, sink);
}

}  // namespace tq
