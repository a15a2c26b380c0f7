// Capture files: each format, the compression around them, and their indexes.
#include <xxhash.h>

#include "base/hash.h"
#include "capture/bytes/decoder.h"
#include "capture/file_reader.h"
#include "capture/index/index_format.h"
#include "tests/fuzz/support.h"

namespace tq::fuzz {
namespace {

constexpr size_t kMostPackets = 2000;

// A hash of the packets, or nothing if the file is refused or holds very many. An index may pass over those before
// `from`.
std::optional<uint64_t> read_in_blocks(const std::string& path, size_t block_size, int64_t from = TimeRange().from) {
  Budget budget(64 << 20);
  InputMemory input_memory(budget);
  Origins origins(input_memory);
  Report report;
  const StopSignal stop;
  uint64_t hash = 0;
  uint64_t wire_bytes = 0;
  try {
    FileReader reader(path, {input_memory, origins, report, stop, nullptr, {from}}, {block_size});
    for (PacketBuffer buffer(input_memory); reader.read(buffer);) {
      if (buffer.room.number > kMostPackets) return {};
      wire_bytes += buffer.room.wire_bytes;
      for (const Packet& packet : buffer.packets()) {
        require(
            packet.data + packet.caplen + packet.annex_size <= buffer.block.bytes().data + buffer.block.bytes().size,
            "a packet lies within what was read");
        hash = hash_bytes(packet.bytes(), hash ^ packet.ts ^ packet.len ^ packet.origin->link_type);
      }
    }
  } catch (const RunError&) {
    return {};
  }
  return hash ^ wire_bytes;
}

void read_capture(std::string_view input) {
  const MemoryFile file(input);
  const auto whole = read_in_blocks(file.path(), 8192);
  const auto in_pieces = read_in_blocks(file.path(), 64);
  if (!whole || !in_pieces) return;
  require(whole == in_pieces, "the packets do not depend on where blocks end");

  static const Query query = compile_text(read_file("frames.tq"), {.keeps_packets = true});
  run_query(query, {.inputs = {file.path()}, .packet_file = "/dev/null"},
            input.size() % 8 ? Format::Json : Format::Csv);
}

bool is_pcapng(std::string_view input) { return input.starts_with("\n\r\r\n"); }
bool is_pcap(std::string_view input) { return input.size() >= 4 && (input[0] == '\xa1' || input[3] == '\xa1'); }

// Any index that has the right checksum, and claims to be of the fixture.
void read_with_index(std::string_view input) {
  static const Query query = compile_text("select frame.number, ts, len");
  static const Query search = compile_text("where dport == 9 | window 1s | agg max(frame.number)");
  static const FileIdentity identity = [] {
    Report report;
    return FileIdentity::of(InputFile("indexed.pcap", report, StopSignal()));
  }();
  std::string index(input);
  index.resize(std::max<size_t>(index.size(), 64));
  store(&index[8], identity);
  const uint64_t stretches = load<uint64_t>(&index[40]) % 4096;
  const size_t end = std::min<size_t>(index[7] == 1 ? 48 + 48 * stretches : 56 + 80 * stretches, index.size() - 8);
  store(&index[end], XXH64(index.data(), end, 0));
  const MemoryFile file(index);
  unlink("indexed.pcap.tqi");
  require(symlink(file.path().c_str(), "indexed.pcap.tqi") == 0, "the working folder can be written");
  read_in_blocks("indexed.pcap", 512, 20 * kSecond);
  if (!is_one_in(4, input)) return;
  list_pieces({"indexed.pcap"}, 1);
  run_query(query, {.inputs = {"indexed.pcap"}, .from = "1970-01-01T00:00:20Z", .to = "1970-01-01T00:00:25Z"});
  run_query(search, {.inputs = {"indexed.pcap"}});
}

void read_stored(std::string_view input) {
  if (input.starts_with("TQINDEX")) return read_with_index(input);
  if (!find_compression(input)) return;
  static const Query query = compile_text("agg count(), sum(hash(frame.data))");
  const MemoryFile file(input);
  read_in_blocks(file.path(), 512, 2 * kSecond);
  if (!is_one_in(64, input)) return;
  run_query(query, {.inputs = {file.path()}, .count = kMostPackets, .from = "1970-01-01T00:00:02Z"});
}

const bool has_capture_targets =
    add_target("pcap", [](std::string_view input) { is_pcap(input) ? read_capture(input) : void(); }) &&
    add_target("pcapng", [](std::string_view input) { is_pcapng(input) ? read_capture(input) : void(); }) &&
    add_target("erf",
               [](std::string_view input) {
                 if (!is_pcap(input) && !is_pcapng(input) && !find_compression(input)) read_capture(input);
               }) &&
    add_target("storage", read_stored);

}  // namespace
}  // namespace tq::fuzz
