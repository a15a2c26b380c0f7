// The packets that a compressed packet of MySQL holds.
#include <zlib.h>
#include <zstd.h>

#include "protocols/declare.h"

namespace tq {
namespace {

constexpr size_t kMysqlHeaderSize = 4;
constexpr size_t kMysqlCompressedHeaderSize = 7;

size_t mysql_length(Bytes bytes) { return bytes.has(0, 3) ? bytes[0] | bytes[1] << 8 | bytes[2] << 16 : 0; }

// Nothing if the packet is cut, damaged or too large.
std::optional<std::string> mysql_contents(Bytes packet) {
  constexpr size_t kLargestContents = 128 << 10;
  const size_t size = mysql_length(packet.from(kMysqlHeaderSize));
  const Bytes body = packet.from(kMysqlCompressedHeaderSize);
  if (size == 0) return std::string(body.text());
  if (size > kLargestContents) return std::nullopt;
  std::string plain(size, '\0');
  uLongf written = size;
  if (body.has(0, 4) && load<uint32_t>(body.data) == ZSTD_MAGICNUMBER) {
    written = ZSTD_decompress(plain.data(), size, body.data, body.size);
  } else if (uncompress(reinterpret_cast<Bytef*>(plain.data()), &written, body.data, body.size) != Z_OK) {
    return std::nullopt;
  }
  return written == size ? std::optional(std::move(plain)) : std::nullopt;
}

// A command that goes on in the next compressed packet is given as far as this one has it. That counts, and so do more
// commands behind it.
std::optional<std::string> mysql_compressed_command(const Call& call, Bytes bytes, const Packet& packet) {
  std::optional<std::string> contents = mysql_contents(bytes);
  const size_t size = contents ? kMysqlHeaderSize + mysql_length(Bytes::of(*contents)) : 0;
  if (!contents || size != contents->size()) call.report.count_incomplete(packet.number);
  if (contents && size < contents->size()) contents->resize(size);
  return contents;
}

// An error is the last packet of its answer. The contents may start amid a packet, so it is sought from their end.
std::optional<std::string> mysql_compressed_error(const Call& call, Bytes bytes, const Packet& packet) {
  constexpr size_t kShortestError = 13;
  constexpr size_t kLongestError = 1024;
  const std::optional<std::string> contents = mysql_contents(bytes);
  if (!contents) call.report.count_incomplete(packet.number);
  for (size_t size = kShortestError; contents && size <= std::min(contents->size(), kLongestError); ++size) {
    const Bytes last = Bytes::of(*contents).from(contents->size() - size);
    if (last[4] == 0xff && last[7] == '#' && kMysqlHeaderSize + mysql_length(last) == size)
      return std::string(last.text());
  }
  return std::nullopt;
}

const bool kMysqlCompressionDefined[] = {
    define("_mysql_compressed_command", "", {kBytes, kPacket}, kBytes,
           [](const Call& call, Bytes bytes, const Packet& packet) {
             return mysql_compressed_command(call, bytes, packet);
           },
           {.cost = 100}),
    define(
        "_mysql_compressed_error", "", {kBytes, kPacket}, kBytes,
        [](const Call& call, Bytes bytes, const Packet& packet) { return mysql_compressed_error(call, bytes, packet); },
        {.cost = 100}),
};

}  // namespace
}  // namespace tq
