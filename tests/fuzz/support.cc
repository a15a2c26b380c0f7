#include "tests/fuzz/support.h"

#include <sys/mman.h>
#include <sys/time.h>

#include <csignal>
#include <cstdio>
#include <map>

#include "base/hash.h"
#include "capture/write/packet_writer.h"
#include "engine/compiled.h"
#include "engine/probe.h"
#include "types/cell_ops.h"

namespace tq::fuzz {
namespace {

constexpr time_t kMostCpuSeconds = 20;
constexpr size_t kMostRows = 5000;

std::map<std::string, Target>& targets() {
  static std::map<std::string, Target> by_name;
  return by_name;
}

Target chosen_target() {
  const auto found = targets().find(getenv("TQ_FUZZ_TARGET") ? getenv("TQ_FUZZ_TARGET") : "");
  require(found != targets().end(), "TQ_FUZZ_TARGET names a target");
  return found->second;
}

// CPU time, unlike libFuzzer's own timeout, does not depend on what else the machine is doing.
void limit_cpu_time(time_t seconds) {
  std::signal(SIGVTALRM, [](int) { require(false, "an input takes little CPU time"); });
  const itimerval timer{.it_value = {seconds, 0}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

bool add_target(const std::string& name, Target target) { return targets().emplace(name, target).second; }

void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "untrue: %s\n", claim);
  std::abort();
}

std::string read_file(const std::string& path) {
  FILE* file = std::fopen(path.c_str(), "rb");
  require(file, (path + " can be read").c_str());
  std::string bytes;
  for (char block[4096]; const size_t size = std::fread(block, 1, sizeof block, file);) bytes.append(block, size);
  std::fclose(file);
  return bytes;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; (end = text.find(separator)) != text.npos; text.remove_prefix(end + separator.size())) {
    pieces.push_back(text.substr(0, end));
  }
  if (!text.empty()) pieces.push_back(text);
  return pieces;
}

uint8_t take_byte(std::string_view& input) {
  if (input.empty()) return 0;
  return std::exchange(input, input.substr(1))[0];
}

bool is_one_in(size_t count, std::string_view input) {
  return !TQ_IS_FUZZING || hash_bytes(Bytes::of(input), 0) % count == 0;
}

void append_cell(const Column& column, Row row, std::string& cells) {
  cells += static_cast<char>(column.nulls[row]);
  if (column.nulls[row]) return;
  if (column.type->kind == Kind::Packet) {
    cells += column.as<Packet>()[row].bytes().text();
  } else {
    write_cell(column.type, column.cell(row), cells);
  }
}

MemoryFile::MemoryFile(std::string_view contents) : descriptor_(memfd_create("input", MFD_CLOEXEC)) {
  const ssize_t size = contents.empty() ? 0 : write(descriptor_.get(), contents.data(), contents.size());
  require(descriptor_ && size == std::ssize(contents), "a file can be made in memory");
}

std::string MemoryFile::path() const { return "/proc/self/fd/" + std::to_string(descriptor_.get()); }

class Results::HashingSink final : public Sink {
 public:
  HashingSink(const Result& result, std::optional<Format> format) : presentation_{result.name, result.schema} {
    if (!format) return;
    presentation_.style = {
        .format = *format, .width = 80, .first_time = [] { return 0; }, .closing_report = [] { return std::string(); }};
    writer_ = !result.is_packets()     ? make_row_writer(presentation_, out_)
              : format == Format::Json ? make_pcapng_writer(out_, origin_)
                                       : make_pcap_writer(out_, origin_, "nowhere");
  }

  void write(std::span<const Column> columns, Rows rows) override {
    count_ += rows.size();
    if (count_ > kMostRows) throw RunError("enough rows");
    for (const Row row : rows) {
      cells_.clear();
      for (const Column& column : columns.first(presentation_.schema.size())) append_cell(column, row, cells_);
      hash_ = hash_bytes(Bytes::of(cells_), hash_);
    }
    if (writer_) writer_->write(columns, rows);
  }

  uint64_t finish() {
    if (writer_) writer_->finish();
    return hash_;
  }

 private:
  Presentation presentation_;
  Origin origin_;
  NullWriter out_;
  std::unique_ptr<ResultWriter> writer_;
  std::string cells_;
  size_t count_ = 0;
  uint64_t hash_ = 0;
};

Results::Results(const Query& query, std::optional<Format> format) {
  for (const Result& result : query.compiled().outline().results) {
    sinks_.push_back(std::make_unique<HashingSink>(result, format));
  }
}

Results::~Results() = default;

std::vector<Sink*> Results::sinks() const {
  std::vector<Sink*> sinks;
  for (const auto& sink : sinks_) sinks.push_back(sink.get());
  return sinks;
}

uint64_t Results::finish() {
  uint64_t hash = 0;
  for (const auto& sink : sinks_) hash = hash_word(sink->finish(), hash);
  return hash;
}

Query compile_text(std::string_view text, QueryOptions options) {
  options.sources = {QuerySource::of_text(std::string(text))};
  options.memory = "128MiB";
  return Query(options);
}

bool may_leave_folder(std::string_view text) {
  return std::ranges::any_of(std::initializer_list<std::string_view>{"\"/", "'/", "../", "\\x2"},
                             [&](std::string_view mark) { return text.find(mark) != text.npos; });
}

uint64_t run_query(const Query& query, RunOptions options, std::optional<Format> format) {
  Results results(query, format);
  Probe probe{results.sinks()};
  options.probe = &probe;
  options.threads = 1;
  options.memory = "128MiB";
  options.warn = [](const std::string&) {};
  Run(query, std::move(options)).execute();
  return results.finish();
}

}  // namespace tq::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const tq::fuzz::Target target = tq::fuzz::chosen_target();
  // A replay may be built without optimization, and is no test of speed.
  tq::fuzz::limit_cpu_time(TQ_IS_FUZZING ? tq::fuzz::kMostCpuSeconds : 0);
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const tq::UsageError&) {
  } catch (const tq::RunError&) {
  }
  tq::fuzz::limit_cpu_time(0);
  return 0;
}
