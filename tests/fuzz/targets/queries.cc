// What users write: queries, declared types, lookup tables and lists of indicators.
#include "records/indicator_list.h"
#include "records/lookup_table.h"
#include "tests/fuzz/support.h"

namespace tq::fuzz {
namespace {

bool mentions(std::string_view text, std::string_view word) { return text.find(word) != text.npos; }

// Compiles, explains and runs a query, with and without the optimizer.
void run_text(std::string_view text) {
  if (may_leave_folder(text)) return;
  const Query query = compile_text(text);
  constexpr const char* kExplainFormats[] = {"text", "dot", "json"};
  explain(query, {.format = kExplainFormats[text.size() % 3], .memory = "128MiB", .threads = 1}, false);

  // A query may rightly make a row for each nanosecond that passes.
  const RunOptions options{.inputs = {mentions(text, "fill") || mentions(text, "step") ? "brief.pcap" : "mixed.pcap"}};
  const uint64_t hash = run_query(query, options, static_cast<Format>(text.size() % 9));
  require(hash == run_query(compile_text(text, {.optimizes = false}), options), "the optimizer changes no result");
  compile_text(text, {.stores_states = true});
}

// The declarations, a zero byte, and a file of records of the type `t`.
void read_records(std::string_view input) {
  const std::string_view text = input.substr(0, input.find('\0'));
  if (may_leave_folder(text) || mentions(text, "window")) return;
  const Query query = compile_text(text, {.record_type = "t"});
  const MemoryFile file(input.substr(text.size() + (text.size() < input.size())));
  run_query(query, {.inputs = {file.path()}}, Format::Json);
}

void load_table(std::string_view input) {
  const MemoryFile file(input);
  size_t memory_left = 64 << 20;
  const LookupTable table = load_lookup_table(file.path(), {}, memory_left);
  for (const LookupTable::Column& column : table.columns) {
    require(column.cells.size() == table.columns.at(0).cells.size(), "a table's columns are of one length");
    list_column(table, column, memory_left);
  }
}

// Each word is also looked up, as text from a packet would be.
void load_indicators(std::string_view input) {
  const MemoryFile file(input);
  size_t memory_left = 64 << 20;
  const IndicatorList list(file.path(), memory_left);
  for (const std::string_view word : split(input, "\n"))
    require(!list.empty() || !list.find(word), "an empty list has no hit");
  for (const std::string_view word : split(input, " ")) list.find(word);
}

const bool has_query_targets = add_target("indicators", load_indicators) && add_target("query", run_text) &&
                               add_target("types", read_records) && add_target("table", load_table);

}  // namespace
}  // namespace tq::fuzz
