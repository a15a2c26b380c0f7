#include "connections/tls/key_log.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/hash.h"
#include "types/secrets.h"

namespace tq {
namespace {

constexpr size_t kKeyBuckets = 4096;
constexpr size_t kLongestKeyLine = 512;
constexpr int kKeyPlaceBits = 40;
constexpr uint32_t kTlsKeyLogBlock = 0x544c534b;

// In the order of KeyLabel.
constexpr std::string_view kKeyLabels[] = {"CLIENT_RANDOM",
                                           "CLIENT_EARLY_TRAFFIC_SECRET",
                                           "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
                                           "SERVER_HANDSHAKE_TRAFFIC_SECRET",
                                           "CLIENT_TRAFFIC_SECRET_0",
                                           "SERVER_TRAFFIC_SECRET_0"};
// How the labels start that programs write, but that are not needed.
constexpr std::string_view kOtherKeyLabels[] = {
    "EXPORTER_SECRET", "EARLY_EXPORTER_", "CLIENT_TRAFFIC_SECRET_", "SERVER_TRAFFIC_SECRET_", "ECH_", "RSA"};

constexpr auto kHexValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(0xff);
  for (uint8_t i = 0; i < 16; ++i) values["0123456789abcdef"[i]] = values["0123456789ABCDEF"[i]] = i;
  return values;
}();

struct KeyLine {
  enum class Kind : uint8_t { Blank, Bad, Unneeded, Key };

  explicit KeyLine(std::string_view line) {
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    const bool is_too_long = line.size() >= kLongestKeyLine;
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    const std::string_view name = take_word(line);
    const auto starts_name = [name](std::string_view start) {
      return name.size() >= start.size() && strncasecmp(name.data(), start.data(), start.size()) == 0;
    };
    const auto* known = std::ranges::find_if(
        kKeyLabels, [&](std::string_view each) { return each.size() == name.size() && starts_name(each); });
    if (known == std::end(kKeyLabels)) {
      if (std::ranges::any_of(kOtherKeyLabels, starts_name)) kind = Kind::Unneeded;
      if (name.empty() || name[0] == '#') kind = Kind::Blank;
      return;
    }
    if (is_too_long) return;
    label = static_cast<KeyLabel>(known - kKeyLabels);
    const bool has_random = take_hex(line, random) == random.size();
    size = take_hex(line, secret);
    const std::string_view after = take_word(line);
    if (has_random && (size == 48 || (size == 32 && label != KeyLabel::Master)) && (after.empty() || after[0] == '#'))
      kind = Kind::Key;
  }

  static std::string_view take_word(std::string_view& text) {
    const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
    const char* start = std::find_if_not(text.begin(), text.end(), is_blank);
    text = {std::find_if(start, text.end(), is_blank), text.end()};
    return {start, text.begin()};
  }
  // Returns how many bytes the word has; 0 if it is not hex, or too long.
  static size_t take_hex(std::string_view& text, std::span<uint8_t> bytes) {
    const Bytes word = Bytes::of(take_word(text));
    if (word.size % 2 || word.size / 2 > bytes.size()) return 0;
    unsigned any = 0;
    for (size_t i = 0; i < word.size / 2; ++i) {
      const unsigned high = kHexValues[word[2 * i]];
      const unsigned low = kHexValues[word[2 * i + 1]];
      any |= high | low;
      bytes[i] = static_cast<uint8_t>(high << 4 | low);
    }
    return any < 16 ? word.size / 2 : 0;
  }

  Kind kind = Kind::Bad;
  KeyLabel label{};
  TlsRandom random{};
  std::array<uint8_t, 48> secret{};
  size_t size = 0;
};

// A line ends with CR, LF or both. Each search is kept short, since the text may have only one of the two.
size_t key_line_size(std::string_view text) {
  for (size_t at = 0; at < text.size(); at += kLongestKeyLine) {
    const std::string_view part = text.substr(at, kLongestKeyLine);
    const size_t end = std::min(part.find('\n'), part.find('\r'));
    if (end != part.npos) return at + end;
  }
  return text.size();
}

uint64_t hash_of_key(KeyLabel label, const TlsRandom& random) {
  return hash_bytes({random.data(), random.size()}, static_cast<uint64_t>(label));
}

}  // namespace

// An entry is the high bits of a hash, and a place.
struct KeyLog::Chunk {
  Chunk* earlier;
  size_t size;
  uint64_t entries[30];
};

void KeyLog::add_reader() {
  const std::lock_guard lock(mutex_);
  if (source.has_reader.exchange(true) || source.path.empty()) return;
  own_lines_.name = source.path;
  source.file ? void(read_file()) : add_text({.lines = source.text}, own_lines_);
  if (own_lines_.bad && !own_lines_.good) {
    throw RunError(source.path +
                   ": no line of it is of a key log\nhint: give the file that a client or server writes when "
                   "SSLKEYLOGFILE names it, as plain ASCII; a private key does not serve");
  }
  warn_of_bad(own_lines_);
}

size_t KeyLog::add_lines(std::string_view text, uint64_t place, bool is_whole, Lines& lines) {
  constexpr uint64_t kMostNamed = 5;
  buckets_.resize(kKeyBuckets);
  size_t at = 0;
  while (at < text.size()) {
    const size_t end = at + key_line_size(text.substr(at));
    const KeyLine line(text.substr(at, end - at));
    if (line.kind == KeyLine::Kind::Key) {
      const uint64_t hash = hash_of_key(line.label, line.random);
      Chunk*& chunk = buckets_[hash % kKeyBuckets];
      if (!chunk || chunk->size == std::size(chunk->entries)) chunk = new (heap_.take(sizeof(Chunk))) Chunk{chunk};
      chunk->entries[chunk->size++] = hash >> kKeyPlaceBits << kKeyPlaceBits | (place + at);
    }
    // A line that is still being written is read again later. An LF may yet follow a CR.
    const std::string_view ending = text.substr(end, 2);
    if (!is_whole && (ending.empty() || ending == "\r")) break;
    ++lines.count;
    lines.good += line.kind >= KeyLine::Kind::Unneeded;
    if (line.kind == KeyLine::Kind::Bad && lines.bad++ < kMostNamed)
      lines.first_bad += fmt::format("{}{}", lines.bad > 1 ? ", " : "", lines.count);
    at = std::min(end + (ending == "\r\n" ? 2 : 1), text.size());
  }
  return at;
}

void KeyLog::add_text(Text text, Lines& lines) {
  text.place = texts_.empty() ? kFirstText : texts_.back().place + texts_.back().lines.size() + 1;
  texts_.push_back(text);
  add_lines(text.lines, text.place, true, lines);
}

void KeyLog::warn_of_bad(Lines& lines) {
  const uint64_t count = std::exchange(lines.bad, 0);
  const std::string numbers = std::exchange(lines.first_bad, "");
  if (count == 0) return;
  const uint64_t more = count - 1 - std::ranges::count(numbers, ',');
  report_.warn(
      fmt::format("{}: {} {}{} left out: a line of a key log has a label, a client random and a secret, in hex",
                  lines.name, count == 1 ? "line" : "lines", numbers, more ? fmt::format(" and {} more", more) : ""));
}

bool KeyLog::read_file() {
  constexpr size_t kBlockSize = 64 << 10;
  struct stat status {};
  struct stat named {};
  if (fstat(source.file.get(), &status) != 0) return false;
  const bool is_replaced = source.may_grow && stat(source.path.c_str(), &named) == 0 && S_ISREG(named.st_mode) &&
                           named.st_ino != status.st_ino;
  if (Descriptor next(is_replaced ? open(source.path.c_str(), O_RDONLY | O_CLOEXEC) : -1); next) {
    source.file = std::move(next);
    status = named;
    file_size_ = UINT64_MAX;
  }
  const auto size = static_cast<uint64_t>(status.st_size);
  if (size == file_size_) return false;
  // What the index has of an earlier file does no harm, as a line is checked when it is read.
  if (size < file_size_) file_read_ = own_lines_.count = 0;
  file_size_ = size;
  std::string block(std::min<uint64_t>(kBlockSize, size - file_read_), 0);
  for (size_t used = 1; used && file_read_ < size; file_read_ += used) {
    const ssize_t count = pread(source.file.get(), block.data(), block.size(), static_cast<off_t>(file_read_));
    if (count < 0) throw file_error(source.path, "read");
    std::string_view text(block.data(), count);
    const bool is_last = file_read_ + text.size() >= size;
    // The last byte may be the first half of a CR and LF.
    const size_t last = text.substr(0, text.size() - static_cast<size_t>(text.ends_with('\r'))).find_last_of("\r\n");
    if (!is_last && last != text.npos) text = text.substr(0, last + 1);
    used = add_lines(text, file_read_, !is_last || !source.may_grow, own_lines_);
  }
  return true;
}

void KeyLog::read_blocks(const Origin& origin) {
  for (size_t& block = blocks_read_[origin.secrets]; block < origin.secrets_before; ++block) {
    const Secrets::Entry& entry = (*origin.secrets)[block];
    if (entry.type != kTlsKeyLogBlock) continue;
    Lines lines{fmt::format("{}, secrets block {}", origin.file, block + 1)};
    add_text({0, std::string_view(entry.data).substr(0, entry.data.find('\0')), origin.secrets.get(), block}, lines);
    warn_of_bad(lines);
  }
}

std::string KeyLog::look_up(KeyLabel label, const TlsRandom& client_random, const Origin& origin) const {
  const uint64_t hash = hash_of_key(label, client_random);
  std::string in_capture;
  for (const Chunk* chunk = buckets_.empty() ? nullptr : buckets_[hash % kKeyBuckets]; chunk; chunk = chunk->earlier) {
    for (size_t i = chunk->size; i-- > 0;) {
      const uint64_t place = chunk->entries[i] ^ (hash >> kKeyPlaceBits << kKeyPlaceBits);
      if (place >> kKeyPlaceBits) continue;
      char buffer[kLongestKeyLine];
      std::string_view rest;
      const Text* text = place < kFirstText ? nullptr : &std::ranges::upper_bound(texts_, place, {}, &Text::place)[-1];
      if (!text) {
        const ssize_t count = pread(source.file.get(), buffer, sizeof buffer, static_cast<off_t>(place));
        rest = {buffer, static_cast<size_t>(std::max<ssize_t>(count, 0))};
      } else if (!text->secrets || (text->secrets == origin.secrets.get() && text->block < origin.secrets_before)) {
        rest = text->lines.substr(place - text->place);
      }
      const KeyLine line(rest.substr(0, key_line_size(rest)));
      if (line.kind != KeyLine::Kind::Key || line.label != label || line.random != client_random) continue;
      std::string secret(Bytes{line.secret.data(), line.size}.text());
      if (!text || !text->secrets) return secret;
      if (in_capture.empty()) in_capture = std::move(secret);
    }
  }
  return in_capture;
}

std::string KeyLog::find(KeyLabel label, const TlsRandom& client_random, const Origin& origin) {
  const std::lock_guard lock(mutex_);
  if (origin.secrets_before) read_blocks(origin);
  std::string secret = look_up(label, client_random, origin);
  if (!secret.empty() || !source.may_grow || !source.file || !read_file()) return secret;
  warn_of_bad(own_lines_);
  return look_up(label, client_random, origin);
}

void KeyLog::warn_of_unknown_cipher(const std::string& name) {
  if (!has_warned_.exchange(true))
    report_.warn(fmt::format("a connection that has keys uses {}, which tq cannot decrypt", name));
}

}  // namespace tq
