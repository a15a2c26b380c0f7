// Tells the formats of rows apart, and turns the bytes of those that are text into whole lines.
#include "records/stream/format_reader.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text_file.h"
#include "records/stream/row_schema.h"

namespace tq {
namespace {

constexpr size_t kLongestRow = 4 << 20;

// From the first line that is neither blank nor a remark. It is empty until that line has begun.
std::string_view after_remarks(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!is_remark_line(text)) return text;
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
}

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
    if (!lines_) lines_ = choose_reader();
    if (lines_) text_.erase(0, lines_->read(text_, more_));
    if (text_.size() + undecoded_.size() > kLongestRow) sink_.fail("the row after this is longer than 4 MiB");
    return false;
  }

  size_t memory() const override { return 2 * undecoded_.capacity() + text_.capacity(); }

 private:
  // It is null until the text tells.
  std::unique_ptr<LineReader> choose_reader() {
    const size_t first = text_.find_first_not_of(" \t\n");
    if (first == text_.npos) return nullptr;
    if (text_.compare(first, 11, "#separator ") == 0) return make_zeek_reader(sink_, *this);
    const std::string_view rows = after_remarks(text_);
    if (rows.empty() && more_ != LineReader::More::Never) return nullptr;
    return starts_json(text_) ? make_json_reader(sink_, *this) : make_csv_reader(sink_, *this);
  }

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

// After a remark, which may be a header, a brace could also open a cell such as a GUID.
bool starts_json(std::string_view start) {
  const std::string_view rows = after_remarks(start);
  const std::string_view inside = rows.substr(std::min(rows.find_first_not_of(" \t\n", 1), rows.size()));
  const bool has_remarks = start.find_first_not_of(" \t\r\n") < start.size() - rows.size();
  if (rows.starts_with('[')) return inside.empty() || inside.starts_with('{');
  return rows.starts_with('{') && (!has_remarks || inside.starts_with('"') || inside.starts_with('}'));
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
  // An IPFIX file starts as a blank line of UTF-16BE does, but has a time where the third character would be.
  if (start.size() >= 6 && start[0] == 0 && start[1] == '\n' && (start[4] != 0 || start[5] == 0)) return false;
  const auto is_binary = [](char c) { return c >= 0 && c < ' ' && c != '\t' && c != '\n' && c != '\r' && c != '\x1a'; };
  if (starts_arrow(start) || std::ranges::none_of(start, is_binary)) return true;
  const auto is_wide_text = [&](char c) { return c == 0 || !is_binary(c); };
  return wide_encoding_of(start) && std::ranges::all_of(start.substr(0, kBytesToTellRows), is_wide_text);
}

bool is_enough_sample(std::string_view start) {
  if (starts_arrow(start)) return start.size() > 16 + load<uint32_t>(start.data() + 4);
  if (start.starts_with("#separator")) return start.find('\n', start.find("#types")) != start.npos;
  const std::string_view rows = after_remarks(start);
  return !rows.empty() && (starts_json(start) ? rows.find('\n') != rows.npos : std::ranges::count(start, '\n') >= 2);
}

// JSON names a field only in the rows that have it, and Arrow's first batch must be whole.
size_t useful_sample_size(std::string_view start) {
  return starts_arrow(start) || start.substr(0, 4).find('{') != start.npos || starts_json(start) ? 8 << 20 : 256 << 10;
}

std::unique_ptr<FormatReader> make_format_reader(std::string_view start, CellSink& sink) {
  if (starts_arrow(start)) return make_arrow_reader(sink);
  return std::make_unique<TextReader>(start, sink);
}

}  // namespace tq
