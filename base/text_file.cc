#include "base/text_file.h"

#include <fmt/core.h>
#include <iconv.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/bytes.h"
#include "base/error.h"
#include "base/utf8.h"

namespace tq {
namespace {

std::string read_whole_file(const std::string& path, size_t limit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes;
  char block[1 << 14];
  while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
    bytes.append(block, std::fread(block, 1, sizeof block, file.get()));
    if (bytes.size() > limit)
      throw RunError(fmt::format("{}: the file is larger than the limit of {} bytes", path, limit));
  }
  if (!file || std::ferror(file.get())) throw RunError(fmt::format("{}: {}", path, std::strerror(errno)));
  return bytes;
}

void append_utf8(uint32_t code, std::string& out) {
  const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  out += static_cast<char>(extra ? (0xff80 >> extra) | code >> (6 * extra) : code);
  for (int i = extra - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

// Files are patched together from several sources, so each stray byte is converted by itself.
std::string from_utf8_or_windows_1252(Bytes bytes) {
  static constexpr char16_t kFrom0x80[] = u"€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ";
  std::string text;
  text.reserve(bytes.size);
  while (!bytes.empty()) {
    size_t size = 0;
    while (size < bytes.size && bytes.data[size] < 0x80) ++size;
    if (size == 0) size = first_character(bytes.text()).size;
    if (size == 0) append_utf8(bytes[0] < 0xa0 ? kFrom0x80[bytes[0] - 0x80] : bytes[0], text);
    text += bytes.first(size).text();
    bytes = bytes.from(std::max<size_t>(size, 1));
  }
  return text;
}

std::string from_wide(std::string bytes, const char* encoding, const std::string& path) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw RunError(fmt::format("{}: cannot convert from {}", path, encoding));
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left) throw RunError(fmt::format("{}: bad {} text at byte {}", path, encoding, bytes.size() - in_left));
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

// Told by the byte order mark, or else by the zero bytes of the first two ASCII characters.
const char* wide_encoding_of(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  const bool is_long = bytes.size() >= 4;
  if (bytes.starts_with("\xff\xfe") || (is_long && bytes[0] && !bytes[1] && bytes[2] && !bytes[3])) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || (is_long && !bytes[0] && bytes[1] && !bytes[2] && bytes[3])) return "UTF-16BE";
  return nullptr;
}

std::string read_text_file(const std::string& path, size_t limit) {
  std::string text = read_whole_file(path, limit);
  const char* encoding = wide_encoding_of(text);
  return decoded_text(std::move(text), encoding, path);
}

std::string decoded_text(std::string text, const char* encoding, const std::string& path) {
  uint8_t all_bits = 0;
#pragma omp simd reduction(| : all_bits)
  for (size_t i = 0; i < text.size(); ++i) all_bits |= text[i];  // NOLINT(modernize-loop-convert)
  if (encoding || all_bits >= 0x80)
    text = encoding ? from_wide(std::move(text), encoding, path) : from_utf8_or_windows_1252(Bytes::of(text));

  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  size_t size = std::min({text.find('\r'), text.find(kByteOrderMark), text.size()});
  for (size_t i = size; i < text.size(); ++i) {
    // Files that were joined with cat have a mark at the start of each.
    if (text[i] == kByteOrderMark[0] && (size == 0 || text[size - 1] == '\n') &&
        text.compare(i, 3, kByteOrderMark) == 0) {
      i += 2;
    } else if (text[i] != '\r') {
      text[size++] = text[i];
    } else if (text[i + 1] != '\n' && text.compare(i + 1, 2, "\r\n") != 0) {
      text[size++] = '\n';
    }
  }
  text.resize(size);
  if (text.ends_with('\x1a')) text.pop_back();  // the end-of-file mark of DOS
  return text;
}

}  // namespace tq
