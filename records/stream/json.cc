// JSON lines. A nested field has a dotted name, and whatever lies within an array is a list.
#include <fmt/core.h>
// RapidJSON 1.1 adds to a null pointer to learn that its stack has no room yet, which Clang's UBSan would stop at.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include <vector>

#include "records/stream/format_reader.h"

namespace tq {
namespace {

// Its functions have the names that RapidJSON calls.
// NOLINTBEGIN(readability-identifier-naming)
class JsonEvents : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonEvents> {
 public:
  explicit JsonEvents(CellSink& sink) : sink_(sink) {}

  bool Null() const { return !starts_.empty(); }
  bool Bool(bool value) { return add(value ? "true" : "false", ColumnHint::Text::Number); }
  bool RawNumber(const char* text, unsigned size, bool) { return add({text, size}, ColumnHint::Text::Number); }
  bool String(const char* text, unsigned size, bool) { return add({text, size}, ColumnHint::Text::Quoted); }
  bool StartObject() {
    starts_.push_back(path_.size());
    return starts_.size() < kDeepest;
  }
  bool Key(const char* text, unsigned size, bool) {
    path_.resize(starts_.back());
    path_.append(starts_.size() > 1 ? "." : "").append(text, size);
    return true;
  }
  bool EndObject(unsigned) {
    path_.resize(starts_.back());
    starts_.pop_back();
    return true;
  }
  bool StartArray() { return !starts_.empty() && ++arrays_ < kDeepest; }
  bool EndArray(unsigned count) {
    const int column = count ? CellSink::kUnwanted : sink_.column(path_, {.is_list = true});
    if (column != CellSink::kUnwanted) sink_.start_list(column);
    --arrays_;
    return true;
  }

 private:
  static constexpr size_t kDeepest = 64;

  bool add(std::string_view text, ColumnHint::Text kind) {
    if (starts_.empty()) return false;
    const int column = sink_.column(path_, {.is_list = arrays_ > 0, .text = kind});
    if (column != CellSink::kUnwanted) sink_.add_text(column, text);
    return true;
  }

  CellSink& sink_;
  std::string path_;
  std::vector<size_t> starts_;  // of each open object's keys in the path
  size_t arrays_ = 0;
};
// NOLINTEND(readability-identifier-naming)

class JsonReader final : public LineReader {
 public:
  using LineReader::LineReader;

  size_t read(std::string_view text, More /*more*/) override {
    for (size_t at = 0, end = 0; at < text.size() && owner_.damage.empty(); at = end + 1) {
      end = std::min(text.find('\n', at), text.size());
      const std::string_view line = text.substr(at, end - at);
      ++sink_.line;
      if (line.find_first_not_of(" \t") == line.npos || is_remark_line(line)) continue;
      rapidjson::MemoryStream stream(line.data(), line.size());
      JsonEvents events(sink_);
      rapidjson::ParseResult result = parser_.Parse<rapidjson::kParseNumbersAsStringsFlag>(stream, events);
      // RapidJSON takes a zero byte for the end, and a log can have rows after those that a crash left.
      if (result && line.find_first_not_of('\0', stream.Tell()) != line.npos)
        result.Set(rapidjson::kParseErrorDocumentRootNotSingular, stream.Tell());
      if (result) {
        sink_.end_row();
      } else if (result.Code() == rapidjson::kParseErrorTermination || line.size() == 1) {
        sink_.fail("each line must hold one object, no deeper than 64\nhint: jq -c '.[]' turns an array into lines");
      } else {
        refuse(fmt::format("not JSON at byte {}: {}", result.Offset() + 1, rapidjson::GetParseError_En(result.Code())),
               end == text.size());
      }
    }
    return text.size();
  }

 private:
  rapidjson::Reader parser_;
};

}  // namespace

std::unique_ptr<LineReader> make_json_reader(CellSink& sink, FormatReader& owner) {
  return std::make_unique<JsonReader>(sink, owner);
}

}  // namespace tq
