// The C++ interface of tq: compile queries, run them over captures, and cancel the run.
//
//   tq::Query query({.sources = {tq::QuerySource::of_text("agg count() by proto")}});
//   tq::Run run(query, {.inputs = {"trace.pcap"}});
//   run.execute();
//
// Functions throw UsageError if a query or option is wrong, and RunError if input, output or memory fails.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/arrow_abi.h"
#include "base/error.h"

namespace tq {

std::string_view version();

struct QuerySource {
  std::string name;  // of its unnamed result
  std::string path;  // shown in errors; imports and tables are found relative to its folder
  std::string text;

  static QuerySource of_text(std::string text);
  // A file, or else a shipped query.
  static QuerySource named(const std::string& path_or_name);
};

// Values that are strings are written as on the command line, and empty for the default.
struct QueryOptions {
  std::vector<QuerySource> sources;  // with none, the result is the packets
  std::vector<std::pair<std::string, std::string>> params;
  std::vector<std::string> only;
  std::string record_type;
  std::string lateness;
  std::string time_zone;
  std::string memory;  // as RunOptions::memory; a lookup table that would not fit is refused before it is loaded
  bool keeps_packets = false;  // for RunOptions::packet_file: a result that is packets is not made into summaries
  bool optimizes = true;
  std::vector<std::string> disabled_passes;

  bool stores_states = false;  // the run writes RunOptions::partial_file instead of the results
  bool loads_states = false;   // its inputs are such files
  std::string share;           // "I/N": store only that share of the keys

  // For every query: first these operators on the packets (--before), then only those that pass all of these (-Y).
  std::vector<std::string> before;
  std::vector<std::string> where;

  // How a printed result that is still packets is shown: as the list for people, as trees (-V), and in hex (-x).
  bool lists_packets = false;
  bool shows_fields = false;
  bool shows_bytes = false;
  // In place of `sources`: the conversations in which a packet passes `where`. It is "both", "client" or "server".
  std::string followed_side;

  // The run's inputs, or others like them. Where they hold rows, the query can name their columns only if they are
  // here.
  std::vector<std::string> inputs;
  std::vector<std::pair<std::string, std::string>> column_types;  // --column
  std::string time_column;

  // What a live run is to be capable of: Run::reload_tables(), and RunOptions::metrics.
  bool reloads_tables = false;
  bool serves_metrics = false;
};

struct ResultInfo {
  std::string name;
  std::string path;                                          // from `write`
  std::vector<std::pair<std::string, std::string>> columns;  // names and types
};

// A compiled batch of queries. Cheap to copy.
class Query {
 public:
  explicit Query(const QueryOptions& options);

  std::vector<ResultInfo> results() const;
  // Whether its partial states are of shares of the keys, rather than of parts of the input.
  bool splits_by_key() const;
  const std::vector<std::string>& warnings() const;

  struct Compiled;
  explicit Query(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}
  const Compiled& compiled() const { return *compiled_; }

 private:
  std::shared_ptr<const Compiled> compiled_;
};

struct Probe;

struct RunOptions {
  std::vector<std::string> inputs;  // files, folders, globs, FIFOs or "-"
  std::vector<std::string> interfaces;
  std::optional<uint32_t> snap_length;
  std::string capture_buffer;
  bool promiscuous = true;
  std::string user;  // to become once the interfaces are open

  std::string filter;
  std::optional<uint64_t> count;
  std::string duration;
  std::string from;
  std::string to;

  std::string format;
  std::string time_style;
  bool header = true;
  bool raw_strings = false;
  std::string output_folder;
  std::string rotate;
  std::string packet_file;
  std::string partial_file;
  // If set, it gets the results that would be printed, as Arrow record batches: at least one of each. It must release
  // both structures. Calls come from any thread, one at a time.
  std::function<void(const std::string& result, ArrowSchema schema, ArrowArray array)> on_batch;

  std::string memory;
  std::string overflow;
  std::string temp_dir;
  size_t threads = 0;
  size_t batch_size = 0;
  size_t spill_after = 0;

  // Called from any thread. The default writes to stderr.
  std::function<void(const std::string& message)> warn;
  // Called before rows are written to a terminal, so that a progress bar can make way.
  std::function<void()> before_terminal_output;
  Probe* probe = nullptr;  // for the engine's own use
  // Called once the input is open and `user` is taken, before any output is opened. It may throw.
  std::function<void()> before_reading;

  std::string keylog;  // a file of TLS secrets, as SSLKEYLOGFILE gives
  // What a partial state calls the inputs, if they are pipes that stand for files.
  std::vector<std::string> input_names;
  std::vector<std::string> listen;  // sockets to receive from, each udp://ADDRESS:PORT
  size_t partitions = 0;            // for checking, as `batch_size` and `spill_after` are

  // For a live run.
  size_t fanout = 0;                  // how many rings share each interface; 0 to choose
  bool waits_for_interfaces = false;  // that are missing or down
  std::string metrics;                // [ADDRESS:]PORT, at which Prometheus can scrape the run
  size_t most_series = 0;             // of the results; 0 for the default
  std::string keep_for;               // how old rotated files may get
  std::string keep_size;              // and how large, together
  // Called from any thread, once the run uses so many files that Run::reload_tables() has read.
  std::function<void(size_t files)> on_reload;
};

// What a run has read, and everything that it has lost.
struct RunReport {
  uint64_t packets = 0;
  uint64_t bytes = 0;
  uint64_t kernel_drops = 0;
  uint64_t interface_drops = 0;
  std::map<std::string, uint64_t> undecoded;  // by link type
  uint64_t late = 0;
  uint64_t clock_restarts = 0;
  uint64_t incomplete_messages = 0;
  std::map<std::string, uint64_t> evicted;  // by operator
  std::map<std::string, uint64_t> dropped;  // by operator
  uint64_t overflows = 0;
  uint64_t skipped_bytes = 0;
  uint64_t spilled_bytes = 0;
  uint64_t bytes_read = 0;
  uint64_t peak_memory = 0;
  double seconds = 0;

  uint64_t input_size = 0;                // of the files; 0 if it is not known
  std::pair<int64_t, int64_t> time_span;  // the earliest and latest time, once a partial state is written
  bool is_live = false;
  bool is_input_incomplete = false;  // damaged, cut short or interrupted
  bool has_reader_left = false;      // stdout was closed
  bool is_mostly_tunnelled = false;  // and the query reads only the outer addresses or ports

  // TLS connections, counted only if there are any keys.
  uint64_t tls_decrypted = 0;
  uint64_t tls_partial = 0;  // some of their records or keys are missing
  uint64_t tls_no_key = 0;
  uint64_t tls_failed = 0;  // a record is not authentic, or the cipher is not known
  bool has_rows = false;    // so `packets` counts rows too

  // What `flows` could not read, by the names in docs/flows.md. No count is zero.
  std::map<std::string, uint64_t> flow_losses;
  // Of `packets`, those that were not read, as an index showed that they lack the addresses or ports of the query.
  uint64_t passed_over = 0;

  bool is_filtered_in_kernel = false;  // so `packets` lacks some that no query needed
  uint64_t table_reloads = 0;          // files
  uint64_t failed_table_reloads = 0;

  // Whether the results lack something: exit status 3.
  bool is_incomplete() const;
  // Whether there is anything that the user should be told.
  bool is_noteworthy() const;
  std::string to_text() const;
  std::string to_json() const;
  // One line, no wider than `width`: a bar, the rate and the time left.
  std::string to_progress(size_t width) const;
};

// One pass of a query over its input.
class Run {
 public:
  // Checks the options. Nothing is opened yet.
  Run(Query query, RunOptions options);
  ~Run();

  // Reads the input and writes the results. Call it once.
  void execute();
  // Makes execute() stop reading, and finish the results so far. Safe from any thread.
  void cancel();
  // Reads the lookup tables again, for a live run to take up soon. A table that fails to load is warned of, and stays
  // as it was. Safe from any thread.
  void reload_tables();
  // So far. Safe from any thread.
  RunReport report() const;
  // Throws UsageError if `path` is one of the run's inputs or outputs.
  void check_output(const std::string& path) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// The plan, as `options.format` says: text, dot or json. With inputs, estimates from a sample of them; if `analyzes`,
// also the figures of a whole run, whose results are thrown away.
std::string explain(const Query& query, RunOptions options, bool analyzes);

// A file, or its packets of a range of times.
struct Piece {
  std::string path;
  std::optional<int64_t> from;
  std::optional<int64_t> to;
  bool is_in_folder = false;
};

// Expands folders and globs, and cuts indexed files into pieces of about `size` bytes.
std::vector<Piece> list_pieces(const std::vector<std::string>& inputs, uint64_t size);

struct IndexRequest {
  std::vector<std::string> inputs;
  std::string every;
  std::string record_type;
  std::string packed_file;  // if set, the one input is copied there as indexed zstd, instead of getting a .tqi
  std::function<void(const std::string& message)> warn;
};

// Returns false if an input was damaged.
bool make_index(const IndexRequest& request);

// A line of the lists that `tq fields` and its like print.
struct HelpEntry {
  std::string name;
  std::string detail;
  std::string help;
};

std::vector<HelpEntry> list_fields(std::string_view prefix);
std::vector<HelpEntry> list_functions();
std::vector<HelpEntry> list_queries();
std::vector<HelpEntry> list_interfaces();
// Throws UsageError if there is none of that name.
QuerySource shipped_query(const std::string& name);

}  // namespace tq
