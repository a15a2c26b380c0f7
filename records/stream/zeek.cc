// Zeek's tab-separated logs. Their header lines may come again, as they do where logs were joined.
#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <vector>

#include "records/stream/format_reader.h"

namespace tq {
namespace {

ColumnHint zeek_column_hint(std::string_view name) {
  using Name = std::pair<std::string_view, Kind>;
  static constexpr Name kKinds[] = {{"time", Kind::Time}, {"interval", Kind::Duration}, {"count", Kind::Int},
                                    {"int", Kind::Int},   {"port", Kind::Int},          {"double", Kind::Float},
                                    {"bool", Kind::Bool}, {"addr", Kind::Addr},         {"subnet", Kind::Net}};
  const size_t open = name.find('[');
  const Name* found = std::ranges::find(kKinds, name.substr(open + 1, name.find(']') - open - 1), &Name::first);
  return {type_of(found == std::end(kKinds) ? Kind::String : found->second), open != name.npos};
}

// Times and intervals are always seconds. Zeek writes those from 2^31 on with an exponent, and a certificate's can be
// later than a time can be, so it gets the last whole second that can. Nothing for the usual form, which a sink reads.
std::optional<int64_t> unusual_seconds(std::string_view text, Kind kind) {
  constexpr size_t kMostDigits = 10;
  const size_t point = std::min(text.find('.'), text.size());
  if (point <= kMostDigits && text.find('e') == text.npos && !(kind == Kind::Time && text.starts_with('-')))
    return std::nullopt;
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error != std::errc() || end != text.end() || !std::isfinite(seconds)) return std::nullopt;
  constexpr int64_t kMost = INT64_MAX / kSecond;
  double whole = 0;
  const double fraction = std::modf(std::clamp<double>(seconds, -kMost, kMost), &whole);
  return static_cast<int64_t>(whole) * kSecond + std::llround(fraction * 1e6) * 1000;
}

class ZeekReader final : public LineReader {
 public:
  using LineReader::LineReader;

  size_t read(std::string_view text, More /*more*/) override {
    for (size_t at = 0, end = 0; at < text.size() && owner_.damage.empty() && !owner_.is_foreign; at = end + 1) {
      end = std::min(text.find('\n', at), text.size());
      const std::string_view line = text.substr(at, end - at);
      ++sink_.line;
      split(line, separator_, cells_);
      if (!line.empty()) line[0] == '#' ? read_header(line) : read_row(end == text.size());
    }
    return text.size();
  }

 private:
  struct Wanted {
    size_t index;
    int column;
    ColumnHint hint;
  };

  static void split(std::string_view text, std::string_view separator, std::vector<std::string_view>& parts) {
    parts.clear();
    for (size_t at = 0, end = 0; at <= text.size(); at = end + separator.size()) {
      end = std::min(text.find(separator, at), text.size());
      parts.push_back(text.substr(at, end - at));
    }
  }

  std::string_view unescaped(std::string_view text) {
    if (text.find('\\') == text.npos) return text;
    scratch_.clear();
    for (size_t i = 0; i < text.size(); ++i) {
      uint8_t byte = 0;
      const char* digits = text.data() + i + 2;
      const bool is_hex = text.substr(i).starts_with("\\x") && i + 4 <= text.size() &&
                          std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
      scratch_ += is_hex ? static_cast<char>(byte) : text[i];
      i += is_hex ? 3 : text.substr(i).starts_with("\\\\");
    }
    return scratch_;
  }

  void read_header(std::string_view line) {
    const std::string_view key = cells_[0];
    if (line.starts_with("#separator ") && line.size() > 11) separator_ = unescaped(line.substr(11));
    if (cells_.size() < 2 || cells_[1].empty()) return;
    if (key == "#set_separator") set_separator_ = unescaped(cells_[1]);
    if (key == "#empty_field") empty_ = cells_[1];
    if (key == "#unset_field") unset_ = cells_[1];
    if (key == "#fields") {
      names_.assign(cells_.begin() + 1, cells_.end());
      width_ = 0;
    }
    if (key != "#types") return;
    if (cells_.size() != names_.size() + 1) sink_.fail("`#types` does not match `#fields`");
    width_ = names_.size();
    wanted_.clear();
    for (size_t i = 0; i < width_; ++i) {
      const ColumnHint hint = zeek_column_hint(cells_[i + 1]);
      if (const int column = sink_.column(names_[i], hint); column != CellSink::kUnwanted)
        wanted_.push_back({i, column, hint});
    }
    owner_.is_foreign = !sink_.accept_columns();
  }

  void read_row(bool is_unfinished) {
    if (cells_.size() != width_)
      return refuse(fmt::format("this row has {} cells, and the header {} types", cells_.size(), width_),
                    is_unfinished);
    for (const auto& [index, column, hint] : wanted_) {
      const std::string_view cell = cells_[index];
      if (cell == unset_) continue;
      if (!hint.is_list) {
        add(column, hint, cell);
        continue;
      }
      sink_.start_list(column);
      split(cell, set_separator_, elements_);
      for (const std::string_view element : elements_) {
        if (cell != empty_ && element != unset_) add(column, hint, element);
      }
    }
    sink_.end_row();
  }

  void add(int column, const ColumnHint& hint, std::string_view text) {
    const Kind kind = hint.type->kind;
    if (kind == Kind::Time || kind == Kind::Duration) {
      if (const std::optional<int64_t> value = unusual_seconds(text, kind))
        return sink_.add_cell(column, hint.type, &*value);
    }
    if (kind == Kind::Bool) text = text == "T" ? "true" : text == "F" ? "false" : text;
    sink_.add_text(column, text == empty_ ? "" : unescaped(text));
  }

  std::string separator_ = "\t";
  std::string set_separator_ = ",";
  std::string empty_ = "(empty)";
  std::string unset_ = "-";
  std::vector<std::string> names_;
  size_t width_ = 0;
  std::vector<Wanted> wanted_;
  std::vector<std::string_view> cells_;
  std::vector<std::string_view> elements_;
  std::string scratch_;
};

}  // namespace

std::unique_ptr<LineReader> make_zeek_reader(CellSink& sink, FormatReader& owner) {
  return std::make_unique<ZeekReader>(sink, owner);
}

}  // namespace tq
