#include "lang/bind/sources.h"

#include <fmt/core.h>

#include "functions/lift.h"
#include "lang/bind/stages.h"
#include "lang/bind/terms.h"
#include "plan/resolve.h"
#include "plan/traits.h"
#include "records/stream/row_schema.h"
#include "types/rewriter.h"

namespace tq {
namespace {

using RowSource = Compilation::RowSource;

RowSource& add_row_input(RowSchema found, const std::string& path, int64_t lateness, Compilation& compilation) {
  const auto schema = std::make_shared<RowSchema>(std::move(found));
  std::vector<RowInput>& inputs = compilation.graph().outline.input.rows;
  const auto open = [schema](const std::string& file, Report& report) {
    return make_row_decoder(*schema, file, report);
  };
  inputs.push_back({static_cast<uint32_t>(inputs.size() + 1), path, lateness, open});
  return compilation.row_sources.emplace_back(RowSource{schema, inputs.back().number, lateness});
}

void add_source(const Declaration& source, const Env& env) {
  RowDeclarations declared{.source = source.name.text};
  int64_t lateness = 0;
  for (const Member& member : source.members) {
    const std::string& name = member.name.text;
    if (!member.type.text.empty() && !member.size && member.clauses.empty()) {
      declared.types.emplace_back(name, member.type.text + (member.count ? "[..]" : ""));
    } else if (name == "ts" && member.value && member.value->form == Term::Form::Name) {
      declared.time_column = member.value->head.text;
    } else if (name == "lateness" && member.value) {
      lateness = bind_duration(*member.value, env, 0);
    } else {
      fail(member.name.span, "a source can declare only its columns' types, its time and its lateness",
           "for example { port: string, ts = start, lateness = 5m }");
    }
  }
  const std::string path = env.program->path_of(source);
  std::optional<RowSchema> schema;
  try {
    schema = env.compilation().options.find_rows(path, declared);
  } catch (const std::runtime_error& error) {
    fail(source.value->span, error.what());
  }
  if (!schema) {
    fail(source.value->span, quoted(path) + " holds no rows that tq reads",
         "a source is CSV, TSV, JSON lines, a Zeek log or Arrow; captures go after -r");
  }
  add_row_input(std::move(*schema), path, lateness, env.compilation()).declaration = &source;
}

const Declaration& first_source(const Env& env) {
  return *std::ranges::find_if(env.compilation().row_sources, [](const RowSource& each) {
            return each.declaration;
          })->declaration;
}

Stream rows_of(RowSource& source, Stream stream, const Env& env) {
  ExprPool& pool = env.pool();
  const RowSchema& schema = *source.schema;
  const Expr record = std::exchange(stream.packet, nullptr);
  if (env.compilation().row_sources.size() > 1 || source.declaration) {
    const Expr input = resolve_call(pool, "_row_input", {record});
    const Expr is_own = resolve_call(pool, "==", {input, pool.integer(source.number)});
    if (!source.node)
      source.node =
          env.compilation().add_node({.spec = FilterSpec{}, .inputs = {{.node = stream.node, .args = {is_own}}}},
                                     "source", first_source(env).name.span);
    stream.node = source.node;
  }
  stream.is_from_file = true;
  stream.timing.lag = std::max(stream.timing.lag, source.lateness);
  if (!schema.time_column) stream.ts = pool.null(kTime);
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    const RowColumn& column = schema.columns[i];
    const Expr value =
        pool.call("_cell", {record, pool.integer(source.number), pool.constant(Value::string(column.name))},
                  {.result = column.type,
                   .kernel = row_cell_kernel(source.schema, i, source.number),
                   .cost = 2,
                   .reach = Reach::Record});
    if (value->spelling.empty()) value->spelling = column.name;
    source.cells[value] = i;
    stream.columns.push_back({column.name, column.name == "ts" && schema.time_column == i ? stream.ts : value});
  }
  return stream;
}

bool leads_from(const Node* node, const Node* origin, std::set<const Node*>& seen) {
  const auto leads = [&](const Port& port) { return leads_from(port.node, origin, seen); };
  return node == origin || (seen.insert(node).second && std::ranges::any_of(node->inputs, leads));
}

void check_is_untimed(const RowSource& source, const Graph& graph) {
  const RowSchema& schema = *source.schema;
  for (const auto& node : graph.nodes) {
    std::set<const Node*> seen;
    const NodeTraits traits = traits_of(*node);
    const auto* session = node->as<SessionSpec>();
    const auto* moving = node->as<MovingAggregateSpec>();
    const auto* join = node->as<JoinSpec>();
    const bool is_timed = session  ? session->idle || session->max
                          : moving ? moving->extent.time != 0
                          : join   ? join->range == JoinRange::LastTime || join->range == JoinRange::Next ||
                                       join->range == JoinRange::Within
                                 : traits.is_timed && node->is<TimeWindowSpec>();
    if (!is_timed || !leads_from(node.get(), source.node ? source.node : graph.source, seen)) continue;
    const auto doubtful =
        std::ranges::find_if(schema.columns, [](const RowColumn& each) { return !each.date_ambiguity.empty(); });
    throw UsageError(fmt::format(
        "{} goes by time, and {} has no time column{}\nhint: {}", node->label,
        source.declaration ? quoted(schema.source) : "the input",
        doubtful == schema.columns.end() ? "" : ": in " + quoted(doubtful->name) + ", " + doubtful->date_ambiguity,
        doubtful != schema.columns.end() ? schema.declaration(doubtful->name, "dmy") + ", or mdy"
        : source.declaration             ? "name it after the path: { ts = COLUMN }"
                                         : "name it with --time-column"));
  }
}

}  // namespace

void find_row_inputs(Compilation& compilation, std::deque<Program>& programs) {
  if (std::optional<RowSchema> schema = compilation.options.find_rows({}, {}))
    add_row_input(std::move(*schema), {}, 0, compilation);
  for (Program& program : programs) {
    for (const Declaration* item : program.items) {
      if (item->form == Declaration::Form::Source) add_source(*item, {&program});
    }
  }
}

Stream main_input(Stream records, const Env& env) {
  Compilation& compilation = env.compilation();
  if (compilation.row_sources.empty()) return records;
  if (!compilation.row_sources[0].declaration) return rows_of(compilation.row_sources[0], std::move(records), env);
  if (!compilation.packets_alone) {
    compilation.packets_alone = compilation.add_node({.spec = RewriteSpec{find_rewriter("_packets_alone")},
                                                      .inputs = {{.node = records.node, .args = {records.packet}}},
                                                      .outputs = {env.pool().column("packet", kPacket)}},
                                                     "source", first_source(env).name.span);
  }
  records.node = compilation.packets_alone;
  records.packet = records.node->outputs[0];
  return records;
}

Stream source_rows(const Declaration& source, Stream records, const Env& env) {
  std::deque<RowSource>& sources = env.compilation().row_sources;
  const auto found = std::ranges::find(sources, &source, &RowSource::declaration);
  if (found == sources.end()) fail(source.name.span, "a query that is used as an operator cannot declare a source");
  return rows_of(*found, std::move(records), env);
}

std::string notes_on_columns(std::string_view message, const Compilation& compilation) {
  std::string notes;
  for (const RowSource& source : compilation.row_sources) {
    for (const RowColumn& column : source.schema->columns) {
      const bool is_dates = !column.date_ambiguity.empty();
      const std::string& why = is_dates ? column.date_ambiguity : column.why_text;
      if (why.empty() || message.find(column.name) == message.npos) continue;
      notes += fmt::format("\nnote: {} is text, since {}; {}", quoted(column.name), why,
                           source.schema->declaration(column.name, is_dates ? "dmy" : "int"));
    }
  }
  return notes;
}

void finish_row_inputs(Compilation& compilation) {
  Graph& graph = compilation.graph();
  const auto has_node = [&](const Node* wanted) {
    return std::ranges::any_of(graph.nodes, [wanted](const auto& node) { return node.get() == wanted; });
  };
  graph.outline.input.has_only_sources = !compilation.row_sources.empty() && compilation.row_sources[0].declaration &&
                                         !has_node(compilation.packets_alone);
  for (const RowSource& source : compilation.row_sources) {
    RowSchema& schema = *source.schema;
    schema.time_column ? schema.use(*schema.time_column) : check_is_untimed(source, graph);
    const auto note = [&](Expr part) {
      if (const auto cell = source.cells.find(part); cell != source.cells.end()) schema.use(cell->second);
      return true;
    };
    for (const auto& node : graph.nodes) {
      for (size_t port = 0; port < node->inputs.size(); ++port)
        node->for_each_read(port, [&](Expr read) { visit_parts(read, note); });
      if (node->condition) visit_parts(node->condition, note);
    }
  }
}

}  // namespace tq
