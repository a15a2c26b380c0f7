// The stored form of an index, which docs/stored-formats.md describes. Version 2 is written, and 1 is read too.
#pragma once

#include <stdexcept>

#include "capture/index/capture_index.h"

namespace tq {

// Ties an index to the file that it was made from. All zero for an index inside its file.
struct FileIdentity {
  uint64_t size = 0;
  int64_t modified = 0;
  uint64_t ends_hash = 0;

  static FileIdentity of(const InputFile& file);
  bool operator==(const FileIdentity&) const = default;
};

// An index as it is being made.
struct IndexContents {
  std::vector<Stretch> stretches;
  std::string filters;  // those of the stretches, one after another
  uint64_t decoding = 0;

  void add(Stretch stretch, std::string_view filter);
  std::string serialize(const FileIdentity& identity, const RecordFormat* records) const;
};

// Its text completes "the index ...".
class IndexFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Reads only the parts that are asked for, and counts them in the report. Its functions throw IndexFault or RunError.
class IndexReader {
 public:
  // The index is that part of the file, or else all of it.
  IndexReader(const InputFile& file, const std::optional<FileExtent>& extent, Report& report);

  // Call this first, with what the index must have been made from.
  std::vector<Stretch> read_stretches(const FileIdentity& identity, const RecordFormat* records);
  bool has_filters() const { return !filter_starts_.empty(); }
  uint64_t decoding() const { return decoding_; }
  std::string read_filter(size_t number, const Stretch& stretch) const;

 private:
  std::string read(uint64_t offset, uint64_t size) const;

  const InputFile& file_;
  FileExtent extent_;
  Report& report_;
  uint64_t decoding_ = 0;
  std::vector<uint64_t> filter_starts_;
};

}  // namespace tq
