// What the fuzz targets share. They run in a folder that holds the fixtures which seeds.py writes.
//
// A target may throw UsageError or RunError. Any other exception is a finding, and so are a failed require() and an
// input that takes many seconds of CPU time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/byte_writer.h"
#include "base/descriptor.h"
#include "engine/tq.h"
#include "output/style.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace tq::fuzz {

using Target = void (*)(std::string_view input);
// For a static initializer.
bool add_target(const std::string& name, Target target);

void require(bool holds, const char* claim);

std::string read_file(const std::string& path);
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
// Takes the first byte off the input; 0 if there is none.
uint8_t take_byte(std::string_view& input);

// Compiling or setting up a query takes many times as long as parsing does. So a campaign does it for only one input
// in so many, and a replay for all.
bool is_one_in(size_t count, std::string_view input);
// Appends the bytes of a cell, or that it is null.
void append_cell(const Column& column, Row row, std::string& cells);

// A file with a path, but not on any disk.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents);
  std::string path() const;

 private:
  Descriptor descriptor_;
};

class NullWriter final : public ByteWriter {
 public:
  NullWriter() : ByteWriter(4096) {}

 private:
  void deliver(std::string_view /*bytes*/) override {}
};

// Reads every byte of a query's results, and writes them to nowhere in a format, if one is given. A result of very many
// rows is ended by a RunError.
class Results {
 public:
  explicit Results(const Query& query, std::optional<Format> format = {});
  ~Results();

  std::vector<Sink*> sinks() const;
  // Returns a hash of all the rows.
  uint64_t finish();

 private:
  class HashingSink;
  std::vector<std::unique_ptr<HashingSink>> sinks_;
};

Query compile_text(std::string_view text, QueryOptions options = {});
// Whether a query's text may name a file outside the working folder.
bool may_leave_folder(std::string_view text);

// Runs on one thread, and returns the hash of the results. Nothing is written, whatever the query says.
uint64_t run_query(const Query& query, RunOptions options, std::optional<Format> format = {});

}  // namespace tq::fuzz
