// The front end: query text to an operator graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "plan/outline.h"
#include "records/stream/row_schema.h"
#include "types/time_zone.h"

namespace tq {

struct Graph;
struct ReplaceableCalls;

struct QueryText {
  std::string name;  // of its unnamed result
  std::string path;  // shown in errors; imports and tables are found relative to its folder
  std::string text;
};

// What a query file says with `prefer`: the values of --format, --time and --rotate where those are not given.
struct Preferences {
  std::string format;
  std::string time;
  std::string rotate;
};

struct CompileOptions {
  std::vector<std::pair<std::string, std::string>> params;  // -P NAME=VALUE
  std::string record_type;                                  // --type
  std::vector<std::string> only;                            // --only: the results to keep; empty for all
  bool packet_output = false;  // -w: a printed result that is still packets stays so, instead of becoming a summary
  int64_t lateness = kSecond;
  TimeZone zone;
  size_t table_memory = SIZE_MAX;                                                    // for all lookup tables together
  std::function<void(const std::string& path)> on_file = [](const std::string&) {};  // each table and import
  std::vector<std::string> before;                                                   // --before
  std::vector<std::string> conditions;                                               // -Y
  std::function<void(const std::string& result, const Preferences&)> on_result = [](auto&&...) {};
  // How a printed result that is still packets is shown: as the list for people, or as -V and -x ask.
  bool lists_packets = false;
  bool shows_fields = false;
  bool shows_bytes = false;
  // The columns of a `source`, or with no path those of -r. Nothing if it holds no rows.
  std::function<std::optional<RowSchema>(const std::string& path, const RowDeclarations&)> find_rows = [](auto&&...) {
    return std::nullopt;
  };
  // The shipped queries, which are operators too.
  std::function<std::vector<QueryText>()> library = [] { return std::vector<QueryText>(); };
  // The declarations to take for some built-in protocols, by name, in place of today's.
  std::map<std::string_view, std::string_view> declarations;
  // For a live run. If set, it gets the calls that test values against a file, whose contents the plan then does not
  // rely on.
  ReplaceableCalls* replaceable = nullptr;
  bool plans_gauges = false;
};

// what() is the whole message: the place, the underlined line and the hint.
class QueryError : public UsageError {
 public:
  using UsageError::UsageError;
};

// The text of a .tq file, in UTF-8. Throws RunError.
std::string read_query_file(const std::string& path);

// Compiles a batch of queries into one graph. With no queries, the one result is the packets. Throws QueryError, or
// UsageError for a wrong option, or RunError for a table or import that cannot be read.
std::shared_ptr<Graph> compile(const std::vector<QueryText>& queries, const CompileOptions& options);

const Outline& outline_of(const Graph& graph);

struct FieldHelp {
  std::string name;
  std::string type;
  std::string help;
};

// The built-in packet fields whose names start with `prefix`: the short ones, then each protocol and its fields.
std::vector<FieldHelp> describe_fields(std::string_view prefix);

}  // namespace tq
