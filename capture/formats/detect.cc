// Tells a file's format from its content, and names those that tq does not read.
#include <fmt/core.h>

#include "capture/bytes/decoder.h"
#include "capture/formats/foreign_file.h"
#include "capture/formats/framer.h"
#include "capture/formats/ipfix.h"

namespace tq {
namespace {

using namespace std::string_view_literals;

struct ForeignFormat {
  std::string_view magic;
  std::string_view name;
  std::string_view remedy = "convert it: editcap -F pcapng {0} converted.pcapng";
  size_t offset = 0;
};

constexpr ForeignFormat kForeignFormats[] = {
    {"snoop\0\0\0"sv, "a Sun snoop capture"},
    {"GMBU", "a Microsoft Network Monitor capture"},
    {"RTSS", "a Microsoft Network Monitor capture"},
    {"XCP\0"sv, "a NetXray or Windows Sniffer capture"},
    {"TRSNIFF data", "a DOS Sniffer capture"},
    {"iptrace ", "an AIX iptrace capture"},
    {"btsnoop\0"sv, "a Bluetooth btsnoop capture"},
    {"\x7fver", "a Savvius Peek capture"},
    {"ObserverPktBuffer", "a Viavi Observer capture"},
    {"\5VNF", "a Visual Networks capture"},
    {"\xaa\xaa\xaa\xaa", "an InfoVista 5View capture"},
    {"\0\0\0\1\0\0\0\0\0\7\xd0\0"sv, "an HP-UX nettl capture"},
    {"TR\0\x64\0\0\0\0"sv, "an HP-UX nettl capture"},
    {"\x0c\xa5\x01\0"sv, "an nfdump flow file", "it holds flows, not packets: read it with nfdump -r {0}"},
    {"PK\3\4", "a zip archive", "unpack it, or pipe one capture: unzip -p {0} NAME | tq -r -"},
    {"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", "unpack it: 7z x {0}"},
    {"Rar!\x1a\x07", "a RAR archive", "unpack it: unrar x {0}"},
    {"ustar", "a tar archive", "unpack it, and read the folder: tar xf {0}", 257},
    {"\x89LZO", "compressed with lzop", "pipe it: lzop -dc {0} | tq -r -"},
    {"LZIP", "compressed with lzip", "pipe it: lzip -dc {0} | tq -r -"},
    {"\x1f\x9d", "compressed with compress", "pipe it: gzip -dc {0} | tq -r -"},
    {"\x02\x21\x4c\x18", "in lz4's legacy format", "pipe it: lz4 -dc {0} | tq -r -"},
    {"PAR1\x15", "a Parquet file", "give it to tq.run() in Python, which reads it through pyarrow"},
    {"TQINDEX", "a time index", "name the capture: tq finds its index by itself"},
};

// Enough for every magic number, and for a few ERF records.
constexpr size_t kEnoughToTell = 512;

ForeignFileError foreign_file_error(Bytes start, const std::string& file) {
  if (start.empty()) return ForeignFileError{file + ": is empty"};
  for (const ForeignFormat& format : kForeignFormats) {
    if (!start.from(format.offset).text().starts_with(format.magic)) continue;
    return ForeignFileError{fmt::format("{}: is {}, which tq does not read\nhint: {}", file, format.name,
                                        fmt::format(fmt::runtime(format.remedy), file))};
  }
  if (const Compression* inner = find_compression(start.text())) {
    return ForeignFileError{
        fmt::format("{}: is compressed twice, first with {}\nhint: undo the outer compression", file, inner->name)};
  }
  return ForeignFileError{file +
                          ": is not a pcap, pcapng or ERF capture\n"
                          "hint: a table needs a header line; for raw records, give their --type, such as AtmTrace; "
                          "editcap converts other formats"};
}

}  // namespace

std::unique_ptr<Framer> detect_format(Bytes start, bool is_whole_file, const FramerContext& context) {
  if (auto framer = make_pcap_framer(start, context)) return framer;
  if (auto framer = make_pcapng_framer(start, context)) return framer;
  if (!is_whole_file && start.size < std::max(kEnoughToTell, bytes_to_tell_erf(start))) return nullptr;
  // ERF has no magic number, and an IPFIX sequence number can pass for a record's type and size.
  if (starts_with_whole_ipfix_message(start)) return make_ipfix_framer(start, context);
  if (auto framer = make_erf_framer(start, context)) return framer;
  if (auto framer = make_ipfix_framer(start, context)) return framer;
  throw foreign_file_error(start, context.file);
}

}  // namespace tq
