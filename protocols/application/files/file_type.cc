#include "protocols/application/files/file_type.h"

#include <algorithm>

#include "base/ascii.h"

namespace tq {
namespace {

using namespace std::string_view_literals;

// A file has the type if it starts with `start`, and has `also` somewhere in its first bytes.
struct FileSignature {
  std::string_view start;
  std::string_view type;
  std::string_view also;
};

constexpr FileSignature kBinarySignatures[] = {
    {"\xff\xd8\xff", "image/jpeg"},
    {"\x89PNG", "image/png"},
    {"GIF87a", "image/gif"},
    {"GIF89a", "image/gif"},
    {"RIFF", "image/webp", "WEBPVP8"},
    {"RIFF", "audio/x-wav", "WAVE"},
    {"RIFF", "video/x-msvideo", "AVI "},
    {"II*\0"sv, "image/tiff"},
    {"MM\0*"sv, "image/tiff"},
    {"BM", "image/x-ms-bmp", "\0\0\0(\0\0\0"sv},
    {"\0\0\0"sv, "image/avif", "ftypavif"},
    {"\0\0\0"sv, "video/quicktime", "ftypqt"},
    {"\0\0\0"sv, "video/mp4", "ftyp"},
    {"\0\0\1\0"sv, "image/x-icon"},
    {"\0\1\0\0\0"sv, "application/x-font-ttf"},
    {"\0asm"sv, "application/wasm"},
    {"OTTO\0"sv, "application/vnd.ms-opentype"},
    {"wOFF", "application/font-woff"},
    {"wOF2", "application/font-woff2"},
    {"MZ", "application/x-dosexec", "\0"sv},
    {"\177ELF", "application/x-executable"},
    {"\xcf\xfa\xed\xfe", "application/x-mach-o-executable"},
    {"\xce\xfa\xed\xfe", "application/x-mach-o-executable"},
    {"\xca\xfe\xba\xbe\0\0\0\2"sv, "application/x-mach-o-executable"},
    {"\xca\xfe\xba\xbe", "application/x-java-applet"},
    {"dex\n0", "application/x-dex"},
    {"L\0\0\0\1\x14\2\0"sv, "application/x-ms-shortcut"},
    {"%PDF-", "application/pdf"},
    {"%!PS", "application/postscript"},
    {"{\\rtf", "text/rtf"},
    {"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "application/msword"},
    {"PK\3\4", "application/vnd.openxmlformats-officedocument", "[Content_Types].xml"},
    {"PK\3\4", "application/vnd.android.package-archive", "AndroidManifest.xml"},
    {"PK\3\4", "application/java-archive", "META-INF/"},
    {"PK\3\4", "application/zip"},
    {"\x1f\x8b", "application/x-gzip"},
    {"BZh", "application/x-bzip2", "1AY&SY"},
    {"\3757zXZ", "application/x-xz"},
    {"(\xb5/\xfd", "application/zstd"},
    {"7z\xbc\xaf'\x1c", "application/x-7z-compressed"},
    {"Rar!\x1a\7", "application/x-rar"},
    {"MSCF\0"sv, "application/vnd.ms-cab-compressed"},
    {"!<arch>\n", "application/x-debian-package", "debian"},
    {"\xed\xab\xee\xdb", "application/x-rpm"},
    {"SQLite format 3", "application/x-sqlite3"},
    {"\xd4\xc3\xb2\xa1", "application/vnd.tcpdump.pcap"},
    {"FWS", "application/x-shockwave-flash", "\0"sv},
    {"CWS", "application/x-shockwave-flash", "\0"sv},
    {"FLV\1", "video/x-flv"},
    {"\x1a\x45\xdf\xa3", "video/webm", "webm"},
    {"\x1a\x45\xdf\xa3", "video/x-matroska"},
    {"OggS\0"sv, "application/ogg"},
    {"ID3", "audio/mpeg", "\0"sv},
    {"0\x82", "application/ocsp-response", "+\6\1\5\5\0070\1\1"},
    {"", "application/x-tar", "\0ustar"sv},
};

// These are matched in lower case, after any white space.
constexpr FileSignature kTextSignatures[] = {
    {"#!", "text/x-python", "python"},
    {"#!", "text/x-perl", "perl"},
    {"#!", "text/x-shellscript", "sh"},
    {"<?php", "text/x-php"},
    {"<", "text/html", "<!doctype html"},
    {"<", "text/html", "<html"},
    {"<", "image/svg+xml", "<svg"},
    {"<?xml", "application/xml"},
    {"<head", "text/html"},
    {"<body", "text/html"},
    {"<title", "text/html"},
    {"<script", "text/html"},
    {"<meta", "text/html"},
    {"<div", "text/html"},
    {"{", "text/json", "\":"},
    {"[{", "text/json", "\":"},
    {"-----begin certificate", "application/x-pem"},
};

}  // namespace

std::string_view file_type_of(std::string_view start) {
  const auto type_among = [](const auto& signatures, std::string_view text) {
    for (const FileSignature& each : signatures) {
      if (text.starts_with(each.start) && text.find(each.also) != text.npos) return each.type;
    }
    return ""sv;
  };
  if (const std::string_view type = type_among(kBinarySignatures, start); !type.empty()) return type;
  const auto is_control = [](uint8_t c) { return c < ' ' && (c < '\t' || c > '\r') && c != 0x1b; };
  if (start.empty() || std::ranges::any_of(start, is_control)) return {};
  const size_t first = std::min(start.size(), start.find_first_not_of(" \t\r\n\xef\xbb\xbf"));
  const std::string_view type = type_among(kTextSignatures, lower_case(start.substr(first)));
  return type.empty() ? "text/plain" : type;
}

}  // namespace tq
