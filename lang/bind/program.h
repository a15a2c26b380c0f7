// One query file with its imports: its declarations by name, and what the binder has made of them so far.
#pragma once

#include <map>

#include "lang/bind/compilation.h"
#include "lang/bind/stream.h"

namespace tq {

struct Layout;
struct Statements;

// A declared type, and whether it is built in, in which case it cannot see the user's names.
struct DeclaredType {
  const Declaration* declaration = nullptr;
  const Protocol* protocol = nullptr;
  explicit operator bool() const { return declaration; }
};

class Program {
 public:
  // A shipped query that is used as an operator takes no -P.
  Program(Compilation& compilation, const QueryText& query, bool takes_options = true);

  // Streams, results and tables share their names, and so do params and defs, and types and enums.
  const Declaration* find(std::string_view name, Declaration::Form form) const;
  std::vector<std::string> names_of(Declaration::Form form) const;
  // A param's value, or a table's path, after -P.
  TermPtr value_of(const Declaration& declaration) const;
  void set_value(const Declaration& declaration, TermPtr value) { overrides_[&declaration] = std::move(value); }
  std::string path_of(const Declaration& table) const;
  DeclaredType find_type(std::string_view name, bool built_in_only = false) const;

  // Binds a stream on its first use, and fails at `name` if it reads itself.
  const Stream& stream_of(const Declaration& declaration, const Name& name, const std::function<Stream()>& bind);
  bool is_binding(const Declaration& declaration) const;
  // The type of `value`, if that is the bytes of a declared type's record, or a list of such.
  DeclaredType record_type_of(Expr value) const;
  void set_record_type(Expr value, DeclaredType type);
  // Where the layout of `type` over these bytes, or in this packet, is kept.
  std::shared_ptr<Layout>& layout_slot(DeclaredType type, Expr place) { return layouts_[{type.declaration, place}]; }

  Compilation& compilation;
  std::string name;
  std::vector<const Declaration*> items;  // in order, those of imports included
  std::set<const Declaration*> imported;
  std::vector<QueryText> imports;
  std::shared_ptr<Statements> statements;
  std::optional<Stream> source;  // what `packets` stands for, if not the run's own
  Program* caller = nullptr;     // that uses it as an operator

 private:
  void load(const std::vector<Declaration>& declarations, std::vector<std::string>& importing);
  void declare(const Declaration& declaration);

  std::map<std::pair<Declaration::Form, std::string>, const Declaration*> by_name_;
  std::map<const Declaration*, TermPtr> overrides_;
  bool takes_options_;
  std::set<std::string> loaded_;
  std::map<const Declaration*, std::optional<Stream>> streams_;  // empty while one is being bound
  std::map<std::pair<const Declaration*, Expr>, std::shared_ptr<Layout>> layouts_;
  std::unordered_map<Expr, DeclaredType> record_types_;
};

// The term for `-P NAME=text`, of the type of the param's default. Throws UsageError.
TermPtr parse_override(const Declaration& param, std::string_view text, Compilation& compilation);
// Whether its default is a comparison, so that it stands for any condition.
bool is_condition_param(const Declaration& param);

// `path` as seen from the folder of the file that names it.
std::string beside(const SourceFile& file, const std::string& path);

}  // namespace tq
