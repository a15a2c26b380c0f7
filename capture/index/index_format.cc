#include "capture/index/index_format.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace tq {
namespace {

struct IndexHeader {
  char magic[7] = {'T', 'Q', 'I', 'N', 'D', 'E', 'X'};
  uint8_t version = 2;
  FileIdentity identity;
  uint64_t record_type_hash = 0;
  uint64_t stretch_count = 0;
  uint64_t decoding = 0;  // from version 2 on
};
static_assert(sizeof(IndexHeader) == 56 && sizeof(Stretch) == 80);

constexpr size_t kFirstHeaderSize = offsetof(IndexHeader, decoding);
constexpr size_t kFirstStretchSize = offsetof(Stretch, wire_bytes);
constexpr size_t kIndexChecksumSize = 8;
// Of the stretches together, and of one filter.
constexpr size_t kLargestIndexPart = 256 << 20;

uint64_t index_hash(std::string_view bytes) { return XXH64(bytes.data(), bytes.size(), 0); }
uint64_t record_type_hash(const RecordFormat* records) { return records ? index_hash(records->name) : 0; }

void require_of_index(bool holds, std::string_view damage) {
  if (!holds) throw IndexFault(fmt::format("is damaged: {}", damage));
}

}  // namespace

FileIdentity FileIdentity::of(const InputFile& file) {
  const size_t size = std::min<uint64_t>(file.size(), 4096);
  return {file.size(), file.modified(), index_hash(file.read_at(0, size) + file.read_at(file.size() - size, size))};
}

void IndexContents::add(Stretch stretch, std::string_view filter) {
  stretch.filter_size = filter.size();
  stretch.filter_hash = index_hash(filter);
  stretches.push_back(stretch);
  filters += filter;
}

std::string IndexContents::serialize(const FileIdentity& identity, const RecordFormat* records) const {
  std::string out;
  const auto append = [&out](const auto& value) { out.append(reinterpret_cast<const char*>(&value), sizeof value); };
  append(IndexHeader{.identity = identity,
                     .record_type_hash = record_type_hash(records),
                     .stretch_count = stretches.size(),
                     .decoding = decoding});
  for (const Stretch& stretch : stretches) append(stretch);
  append(index_hash(out));
  out += filters;
  return out;
}

IndexReader::IndexReader(const InputFile& file, const std::optional<FileExtent>& extent, Report& report)
    : file_(file), extent_(extent.value_or(FileExtent{0, file.is_stream() ? 0 : file.size()})), report_(report) {}

std::string IndexReader::read(uint64_t offset, uint64_t size) const {
  require_of_index(offset <= extent_.size && size <= extent_.size - offset, "it is cut short");
  std::string bytes = file_.read_at(extent_.offset + offset, size);
  require_of_index(bytes.size() == size, "it is cut short");
  report_.bytes_read += size;
  return bytes;
}

std::vector<Stretch> IndexReader::read_stretches(const FileIdentity& identity, const RecordFormat* records) {
  // In version 1, which has a shorter header, the checksum at least follows it.
  const std::string start = read(0, sizeof(IndexHeader));
  require_of_index(start.starts_with("TQINDEX"), "it does not start as an index does");
  const auto header = load<IndexHeader>(start.data());
  if (header.version == 0 || header.version > IndexHeader{}.version) throw IndexFault("is from another version of tq");
  const bool is_first = header.version == 1;
  const size_t header_size = is_first ? kFirstHeaderSize : sizeof header;
  const size_t stretch_size = is_first ? kFirstStretchSize : sizeof(Stretch);
  require_of_index(header.stretch_count <= kLargestIndexPart / stretch_size, "it claims too many stretches");
  const size_t size = header_size + header.stretch_count * stretch_size;
  const std::string stored = read(0, size + kIndexChecksumSize);
  require_of_index(load<uint64_t>(&stored[size]) == index_hash({stored.data(), size}), "its checksum is wrong");
  if (header.identity != identity) throw IndexFault("is stale: the capture has changed");
  if (header.record_type_hash != record_type_hash(records)) throw IndexFault("was made for another --type");

  std::vector<Stretch> stretches(header.stretch_count);
  uint64_t end = stored.size();
  for (size_t i = 0; i < stretches.size(); ++i) {
    std::memcpy(static_cast<void*>(&stretches[i]), &stored[header_size + i * stretch_size], stretch_size);
    require_of_index(stretches[i].filter_size <= kLargestIndexPart, "it claims too large a filter");
    if (!is_first) filter_starts_.push_back(end);
    end += stretches[i].filter_size;
  }
  require_of_index(end == extent_.size, end > extent_.size ? "it is cut short" : "it goes on after its end");
  require_of_index(std::ranges::is_sorted(stretches, {}, &Stretch::end), "its stretches are out of order");
  decoding_ = header.decoding;
  return stretches;
}

std::string IndexReader::read_filter(size_t number, const Stretch& stretch) const {
  std::string filter = read(filter_starts_[number], stretch.filter_size);
  if (index_hash(filter) != stretch.filter_hash)
    throw IndexFault(fmt::format("is damaged: the filter at its byte {} is wrong", filter_starts_[number]));
  return filter;
}

}  // namespace tq
