#include "protocols/application/files/mime.h"

#include <charconv>

#include "base/ascii.h"
#include "base/crypto.h"
#include "protocols/application/http.h"

namespace tq {
namespace {

// A longer line is taken in pieces, and what passes the other two is left out.
constexpr size_t kLongestMimeLine = 4096;
constexpr size_t kLargestMimeHead = 64 << 10;
constexpr size_t kDeepestMime = 32;

// `mark` and two hex digits stand for a byte.
std::string without_escapes(std::string_view text, char mark) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* end = text.data() + std::min(text.size(), i + 3);
    const bool is_escape =
        text[i] == mark && i + 2 < text.size() && std::from_chars(&text[i + 1], end, byte, 16).ptr == end;
    plain += is_escape ? static_cast<char>(byte) : text[i];
    i += is_escape ? 2 : 0;
  }
  return plain;
}

// RFC 2047: =?charset?B?text?=. The bytes stay in their character set. Blanks between two such words are dropped.
std::string without_encoded_words(std::string_view text) {
  std::string plain;
  for (size_t start = text.find("=?"); start != text.npos; start = text.find("=?")) {
    const size_t kind = text.find('?', start + 2) + 1;
    const size_t end = text.find("?=", kind + 2);
    if (kind == 0 || end == text.npos) break;
    const bool is_base64 = (text[kind] | 0x20) == 'b';
    if ((!is_base64 && (text[kind] | 0x20) != 'q') || text[kind + 1] != '?') break;
    plain += text.substr(0, start);
    std::string word(text.substr(kind + 2, end - kind - 2));
    if (!is_base64) std::ranges::replace(word, '_', ' ');
    plain += is_base64 ? from_base64(word).value_or(word) : without_escapes(word, '=');
    text.remove_prefix(end + 2);
    if (without_blanks(text).starts_with("=?")) text = without_blanks(text);
  }
  return plain.append(text);
}

std::string_view mime_field(Bytes head, std::string_view name) {
  return http_field(head, name).value_or(Bytes{}).text();
}

std::optional<std::string> mime_parameter(std::string_view field, std::string_view name) {
  for (size_t at = field.find(';'); at < field.size(); at = field.find(';', at)) {
    const size_t equals = field.find_first_of("=;", ++at);
    if (equals == field.npos || field[equals] == ';') continue;
    const bool is_it = lower_case(without_blanks(field.substr(at, equals - at))) == name;
    at = std::min(field.size(), field.find_first_not_of(" \t", equals + 1));
    std::string value;
    if (field.substr(at).starts_with('"')) {
      for (++at; at < field.size() && field[at] != '"'; ++at)
        value += field[at += field.substr(at).starts_with("\\\"")];
    } else {
      value = without_blanks(field.substr(at, field.find(';', at) - at));
    }
    if (is_it) return value;
  }
  return std::nullopt;
}

// RFC 2231 lets a parameter come in numbered pieces, and in a character set.
std::string mime_name(std::string_view field, const std::string& name) {
  constexpr int kMostPieces = 64;
  std::string value = mime_parameter(field, name + "*").value_or("");
  bool is_escaped = !value.empty();
  for (int i = 0; i < kMostPieces && (i > 0 || value.empty()); ++i) {
    const std::string numbered = name + "*" + std::to_string(i);
    const std::optional<std::string> escaped = mime_parameter(field, numbered + "*");
    const std::optional<std::string> piece = escaped ? escaped : mime_parameter(field, numbered);
    if (!piece) break;
    is_escaped |= escaped.has_value();
    value += *piece;
  }
  if (is_escaped) return without_escapes(value.substr(value.find('\'', value.find('\'') + 1) + 1), '%');
  return without_encoded_words(value.empty() ? mime_parameter(field, name).value_or("") : value);
}

std::string_view without_line_end(std::string_view line) {
  if (line.ends_with('\n')) line.remove_suffix(line.ends_with("\r\n") ? 2 : 1);
  return line;
}

}  // namespace

std::string file_name_in(Bytes head) {
  const std::string name = mime_name(mime_field(head, "content-disposition"), "filename");
  return name.empty() ? mime_name(mime_field(head, "content-type"), "name") : name;
}

MimeReader::MimeReader(const FileStart& whole, Heap& heap)
    : like_{.source = whole.source, .is_part = true, .pair = whole.pair, .is_in_request = whole.is_in_request},
      boundaries_(&heap),
      line_(&heap),
      head_(&heap),
      held_(&heap) {}

void MimeReader::start_body(Bytes head, ParseContext& context) {
  const std::string_view field = mime_field(head, "content-type");
  const std::string type = lower_case(field);
  const std::string name = file_name_in(head);
  const std::string coding = lower_case(mime_field(head, "content-transfer-encoding"));
  coding_ = coding == "base64" ? Coding::Base64 : coding == "quoted-printable" ? Coding::Quoted : Coding::Plain;
  is_in_head_ = type.starts_with("message/rfc822") && coding_ == Coding::Plain;
  const bool is_text = type.empty() || type.starts_with("text/plain") || type.starts_with("text/html");
  if (const auto boundary = type.starts_with("multipart/") ? mime_parameter(field, "boundary") : std::nullopt) {
    if (boundaries_.size() < kDeepestMime) boundaries_.emplace_back("--" + boundary->substr(0, kLongestMimeLine / 2));
  } else if (!is_in_head_ && (!name.empty() || !is_text)) {
    FileStart start = like_;
    start.name = Bytes::of(name);
    part_ = context.open_file(start);
  }
}

void MimeReader::add(Bytes bytes, ParseContext& context) {
  for (std::string_view rest = bytes.text(); !rest.empty();) {
    const std::string_view room = rest.substr(0, kLongestMimeLine - line_.size());
    const std::string_view piece = room.substr(0, std::min(room.find('\n'), room.size()) + 1);
    line_ += piece;
    rest.remove_prefix(piece.size());
    if (!line_.ends_with('\n') && line_.size() < kLongestMimeLine) return;
    // A carriage return may be the first half of a line's end.
    const size_t size = line_.size() - line_.ends_with('\r');
    add_line(std::string_view(line_).substr(0, size), context);
    line_.erase(0, size);
  }
}

void MimeReader::add_line(std::string_view line, ParseContext& context) {
  const bool starts_line = std::exchange(starts_line_, line.ends_with('\n'));
  if (starts_line && take_boundary(line)) return;
  if (!is_in_head_) return add_content(line);
  const std::string_view text = without_line_end(line);
  if (starts_line && text.empty()) {
    start_body(Bytes::of(head_ += '\n'), context);
    head_.clear();
  } else if (head_.size() < kLargestMimeHead) {
    // A line that starts with a blank goes on with the one before.
    if (starts_line && !head_.empty() && text[0] != ' ' && text[0] != '\t') head_ += '\n';
    head_ += text;
  }
}

bool MimeReader::take_boundary(std::string_view line) {
  for (size_t depth = line.starts_with("--") ? boundaries_.size() : 0; depth > 0; --depth) {
    if (!line.starts_with(boundaries_[depth - 1])) continue;
    const std::string_view after = without_blanks(without_line_end(line.substr(boundaries_[depth - 1].size())));
    if (!after.empty() && after != "--") continue;
    if (coding_ != Coding::Base64) held_.clear();
    end_part(true);
    is_in_head_ = after.empty();
    head_.clear();
    boundaries_.resize(depth - !after.empty());
    return true;
  }
  return false;
}

void MimeReader::add_content(std::string_view line) {
  if (!part_) return;
  if (coding_ == Coding::Base64) {
    for (const char c : line) {
      if (std::isalnum(static_cast<uint8_t>(c)) || c == '+' || c == '/') held_ += c;
    }
    // Padding ends a run, and another may follow it.
    const size_t size = line.find('=') == line.npos ? held_.size() / 4 * 4 : held_.size();
    part_->add(Bytes::of(from_base64(std::string_view(held_).substr(0, size)).value_or("")));
    held_.erase(0, size);
    return;
  }
  std::string_view text = without_line_end(line);
  part_->add(Bytes::of(held_));
  held_ = line.substr(text.size());
  if (coding_ == Coding::Plain) return part_->add(Bytes::of(text));
  if (!held_.empty()) text = text.substr(0, text.find_last_not_of(" \t") + 1);
  if (text.ends_with('=')) {
    text.remove_suffix(1);
    held_.clear();
  }
  part_->add(Bytes::of(without_escapes(text, '=')));
}

void MimeReader::end_part(bool has_ended) {
  if (part_) {
    part_->add(Bytes::of(coding_ == Coding::Base64 ? from_base64(held_).value_or("") : std::string(held_)));
    std::exchange(part_, nullptr)->close(has_ended);
  }
  held_.clear();
}

void MimeReader::miss(uint64_t count) {
  if (part_) part_->miss(coding_ == Coding::Base64 ? count / 4 * 3 : count);
  line_.clear();
  starts_line_ = false;
}

void MimeReader::close(bool has_ended) {
  if (!(starts_line_ && take_boundary(line_))) add_content(line_);
  end_part(has_ended && boundaries_.empty());
}

}  // namespace tq
