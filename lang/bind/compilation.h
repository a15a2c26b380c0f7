// What the queries of one batch share while they are bound: the graph, the files that were read, and the limits.
#pragma once

#include <deque>
#include <map>

#include "lang/compile.h"
#include "lang/syntax/syntax.h"
#include "plan/graph.h"
#include "types/protocol.h"

namespace tq {

class IndicatorList;
class Pseudonyms;

class Compilation {
 public:
  // The graph starts with its source.
  explicit Compilation(const CompileOptions& options);

  Graph& graph() const { return *graph_; }
  std::shared_ptr<Graph> shared_graph() const { return graph_; }
  Expr source_packet() const { return graph_->source->outputs[0]; }
  Node* add_node(Node node, std::string_view verb, Span span);
  // At most once for each place.
  void warn(Span span, std::string_view message, std::string_view hint);

  // Both keep the file and its tree until the compilation ends.
  const std::vector<Declaration>& parse_text(std::string path, std::string text);
  const Declaration* find_built_in(std::string_view name, Declaration::Form form, const Protocol* near = nullptr);
  // Each of these is made once, and the first three draw on the options' `table_memory`.
  std::shared_ptr<const LookupTable> load_table(const std::string& path, Span span);
  Expr list_of_column(const LookupTable& table, const LookupTable::Column& column);
  std::shared_ptr<const IndicatorList> load_indicators(const std::string& path);
  Type enum_of(const Declaration& declaration, const std::function<Type()>& make);
  // Why a table's column of this name, with or without its table's, is text and not times; or else empty.
  std::string date_ambiguity_of(const std::string& name) const;
  // Where a declared type is kept as the tracker's protocol. `program` is null if it is the same in all.
  std::shared_ptr<const ApplicationProtocol>& application_slot(const Declaration& type, const void* program) {
    return applications_[{&type, program}];
  }
  // Where the key of this file is kept, so that all its uses agree. The empty path is for the run's random key.
  std::shared_ptr<const Pseudonyms>& pseudonyms_slot(const std::string& path) { return pseudonyms_[path]; }
  // The column that stands for any one record of a list or a file.
  Expr any_record();

  // The type of a raw file's records; empty for a capture.
  const std::string& record_type() const { return record_type_; }
  void read_records_of(std::string type) { record_type_ = std::move(type); }

  Unit unit_of(Expr value) const;
  void set_unit(Expr value, Unit unit) { looks_[value].unit = unit; }
  // All that is known of how to show a value.
  Look& look_of(Expr value) { return looks_.try_emplace(value, Look{unit_of(value)}).first->second; }
  void copy_unit(Expr from, Expr to) { looks_[to] = Look(look_of(from)); }

  void note_param_use(const std::string& name) { params_used_.insert(name); }
  bool is_param_used(const std::string& name) const { return params_used_.contains(name); }

  // Counts terms that are made with no Descent of their own.
  void count_terms(size_t count) { expansions_ += count; }

  // An input of rows. That of -r comes first, and has no declaration.
  struct RowSource {
    std::shared_ptr<RowSchema> schema;
    uint32_t number = 0;
    int64_t lateness = 0;
    const Declaration* declaration = nullptr;
    Node* node = nullptr;  // that picks its rows out, if there are other records
    std::unordered_map<Expr, size_t> cells;
  };
  std::deque<RowSource> row_sources;
  Node* packets_alone = nullptr;

  const CompileOptions& options;

 private:
  friend class Descent;

  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::set<std::pair<const SourceFile*, uint32_t>> warned_;
  std::deque<SourceFile> files_;
  std::deque<std::vector<Declaration>> trees_;
  std::map<const Protocol*, const std::vector<Declaration>*> built_ins_;
  std::map<std::string, std::shared_ptr<const LookupTable>> tables_;  // by path
  std::map<const LookupTable::Column*, Expr> table_lists_;
  std::map<std::string, std::shared_ptr<const IndicatorList>> indicator_lists_;
  size_t table_memory_left_ = options.table_memory;
  std::map<const Declaration*, Type> enums_;
  std::map<std::pair<const Declaration*, const void*>, std::shared_ptr<const ApplicationProtocol>> applications_;
  Expr any_record_ = nullptr;
  std::string record_type_ = options.record_type;
  std::unordered_map<Expr, Look> looks_;
  std::map<std::string, std::shared_ptr<const Pseudonyms>> pseudonyms_;
  std::set<std::string> params_used_;
  size_t expansions_ = 0;
  size_t depth_ = 0;
};

// Counts one step of binding against the limits on depth and expansion, for as long as it lives.
class Descent {
 public:
  Descent(Compilation& compilation, Span span);
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --compilation_.depth_; }

 private:
  Compilation& compilation_;
};

}  // namespace tq
