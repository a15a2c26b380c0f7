// One query file with its imports: its declarations by name, and what the binder has made of them so far.
#pragma once

#include <deque>
#include <map>

#include "lang/compile.h"
#include "lang/bind/stream.h"
#include "types/protocol.h"

namespace tq {

struct Layout;
struct Statements;

// A declared type, and whether it is built in, in which case it cannot see the user's names.
struct DeclaredType {
  const Declaration* declaration = nullptr;
  const Protocol* protocol = nullptr;
  explicit operator bool() const { return declaration; }
};

// What the queries of one batch share.
class Compilation {
 public:
  explicit Compilation(const CompileOptions& options) : options(options) {}

  // Both keep the file and its tree until the compilation ends.
  const std::vector<Declaration>& parse_text(std::string path, std::string text);
  const Declaration* find_built_in(std::string_view name, Declaration::Form form, const Protocol* near = nullptr);

  Node* add_node(Node node, std::string_view verb, Span span);
  void warn(Span span, std::string_view message, std::string_view hint);

  const CompileOptions& options;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  std::set<std::string> params_used;
  std::string record_type = options.record_type;
  std::map<std::string, std::shared_ptr<const LookupTable>> tables;  // by path
  std::map<const LookupTable::Column*, Expr> table_lists;
  size_t table_memory_left = options.table_memory;
  std::unordered_map<Expr, Unit> units;
  std::map<const Declaration*, Type> enums;
  Expr element = nullptr;  // see Layout::element()
  size_t expansions = 0;
  size_t depth = 0;

 private:
  std::deque<SourceFile> files_;
  std::deque<std::vector<Declaration>> trees_;
  std::map<const Protocol*, const std::vector<Declaration>*> built_ins_;
  std::set<std::pair<const SourceFile*, uint32_t>> warned_;
};

// Counts one step of binding against the limits on depth and expansion, for as long as it lives.
class Descent {
 public:
  Descent(Compilation& compilation, Span span);
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --compilation_.depth; }

 private:
  Compilation& compilation_;
};

class Program {
 public:
  Program(Compilation& compilation, const QueryText& query);

  // Streams, results and tables share their names, and so do params and defs, and types and enums.
  const Declaration* find(std::string_view name, Declaration::Form form) const;
  std::vector<std::string> names_of(Declaration::Form form) const;
  // A param's value, or a table's path, after -P.
  TermPtr value_of(const Declaration& declaration) const;
  std::string path_of(const Declaration& table) const;
  DeclaredType find_type(std::string_view name, bool built_in_only = false) const;

  Compilation& compilation;
  std::string name;
  std::vector<const Declaration*> items;  // in order, those of imports included
  std::set<const Declaration*> imported;

  std::map<const Declaration*, std::optional<Stream>> streams;  // empty while one is being bound
  std::map<std::pair<const Declaration*, Expr>, std::shared_ptr<Layout>> layouts;
  std::unordered_map<Expr, DeclaredType> record_values;  // bytes, or lists of them, that are records of a type
  std::shared_ptr<Statements> statements;

 private:
  void load(const std::vector<Declaration>& declarations, std::vector<std::string>& importing);
  void declare(const Declaration& declaration);

  std::map<std::pair<Declaration::Form, std::string>, const Declaration*> by_name_;
  std::map<const Declaration*, TermPtr> overrides_;
  std::set<std::string> loaded_;
};

// The term for `-P NAME=text`, of the type of the param's default. Throws UsageError.
TermPtr parse_override(const Declaration& param, std::string_view text, const TimeZone& zone);

// `path` as seen from the folder of the file that names it.
std::string beside(const SourceFile& file, const std::string& path);

}  // namespace tq
