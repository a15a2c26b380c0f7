#include "lang/bind/compilation.h"

#include <fmt/core.h>

#include "base/ascii.h"
#include "lang/limits.h"
#include "lang/syntax/token.h"
#include "records/indicator_list.h"

namespace tq {

Compilation::Compilation(const CompileOptions& options) : options(options) {
  graph_->lateness = options.lateness;
  graph_->zone = options.zone;
  const Expr packet = graph_->exprs.column("packet", type_of(Kind::Packet));
  graph_->source = graph_->add({.spec = SourceSpec{}, .outputs = {packet}, .label = "source"});
}

const std::vector<Declaration>& Compilation::parse_text(std::string path, std::string text) {
  if (text.size() > kLargestQueryFile) {
    throw UsageError(fmt::format("{}: a query may have at most {} MiB of text\nhint: put long lists in a `table`", path,
                                 kLargestQueryFile >> 20));
  }
  return trees_.emplace_back(parse(files_.emplace_back(SourceFile{std::move(path), std::move(text)})));
}

const Declaration* Compilation::find_built_in(std::string_view name, Declaration::Form form, const Protocol* near) {
  for (const Protocol* protocol : {near, find_protocol(name)}) {
    if (!protocol) continue;
    auto& tree = built_ins_[protocol];
    if (!tree) {
      const auto other = options.declarations.find(protocol->name);
      tree = &parse_text(fmt::format("<built-in {}>", protocol->name),
                         std::string(other == options.declarations.end() ? protocol->declaration : other->second));
    }
    for (const Declaration& declaration : *tree) {
      if (declaration.name.text == name && declaration.form == form) return &declaration;
    }
  }
  return nullptr;
}

Node* Compilation::add_node(Node node, std::string_view verb, Span span) {
  if (graph_->nodes.size() >= kMostOperators) {
    fail(span, fmt::format("the queries have more than {} operators", kMostOperators));
  }
  node.label = fmt::format("{} at {}", verb, place_of(span));
  return graph_->add(std::move(node));
}

void Compilation::warn(Span span, std::string_view message, std::string_view hint) {
  if (warned_.emplace(span.file, span.begin).second) {
    graph_->outline.warnings.push_back(render_diagnostic("warning", span, message, hint));
  }
}

std::shared_ptr<const LookupTable> Compilation::load_table(const std::string& path, Span span) {
  std::shared_ptr<const LookupTable>& table = tables_[path];
  if (table) return table;
  options.on_file(path);
  try {
    return table = std::make_shared<LookupTable>(load_lookup_table(path, options.zone, table_memory_left_));
  } catch (const RunError& error) {
    throw RunError(render_diagnostic("error", span, error.what(),
                                     "a table's path is relative to the query's file; `-P NAME=PATH` replaces it"));
  }
}

Expr Compilation::list_of_column(const LookupTable& table, const LookupTable::Column& column) {
  Expr& list = table_lists_[&column];
  return list ? list : list = graph_->exprs.constant(list_column(table, column, table_memory_left_));
}

std::shared_ptr<const IndicatorList> Compilation::load_indicators(const std::string& path) {
  std::shared_ptr<const IndicatorList>& list = indicator_lists_[path];
  if (list) return list;
  options.on_file(path);
  list = std::make_shared<IndicatorList>(path, table_memory_left_);
  const std::string hint =
      "\nhint: an indicator is an address, a net, a domain, a URL, a JA3 or JA4, or an MD5, SHA-1 or SHA-256; start a "
      "comment with #";
  if (list->empty())
    throw UsageError(path + ": " + (list->complaint().empty() ? "the list is empty" : list->complaint()) + hint);
  if (!list->complaint().empty()) graph_->outline.warnings.push_back(path + ": warning: " + list->complaint() + hint);
  return list;
}

std::string Compilation::date_ambiguity_of(const std::string& name) const {
  for (const RowSource& source : row_sources) {
    for (const RowColumn& column : source.schema->columns) {
      if (!column.date_ambiguity.empty() && column.name == name)
        return quoted(name) + " is text, since " + column.date_ambiguity + "; " +
               source.schema->declaration(name, "dmy");
    }
  }
  for (const auto& [path, table] : tables_) {
    for (const LookupTable::Column& column : table->columns) {
      if (column.date_ambiguity.empty() || !lower_case("." + name).ends_with(lower_case("." + column.name))) continue;
      return fmt::format("the column {} of {} is text, since {}; write its dates as `2023-04-03`", quoted(column.name),
                         path, column.date_ambiguity);
    }
  }
  return {};
}

Type Compilation::enum_of(const Declaration& declaration, const std::function<Type()>& make) {
  Type& type = enums_[&declaration];
  if (type) return type;
  const Descent descent(*this, declaration.name.span);
  return type = make();
}

Expr Compilation::any_record() {
  return any_record_ ? any_record_ : any_record_ = graph_->exprs.column("record", type_of(Kind::Bytes));
}

Unit Compilation::unit_of(Expr value) const {
  if (const auto found = looks_.find(value); found != looks_.end()) return found->second.unit;
  return value->kind == ExprKind::Coalesce ? unit_of(value->args[0]) : Unit::None;
}

Descent::Descent(Compilation& compilation, Span span) : compilation_(compilation) {
  if (++compilation.expansions_ > kMostExpansions) {
    fail(span, fmt::format("the query expands to more than {} terms", kMostExpansions),
         "a `def` or `op` is copied at each use; compute a value once with `set`, and put long lists in a `table`");
  }
  if (compilation.depth_ >= 2 * kDeepestNesting) fail(span, "definitions and expressions nest too deeply here");
  ++compilation.depth_;
}

}  // namespace tq
