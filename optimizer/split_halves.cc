// Rewrites a graph into the half before its cuts, the half after them, or only the merging of states.
//
// Stored rows all carry one early time, so the clock never moves while they load. Every window then closes at the end
// of input, in the order of its deadline, and later operators see its rows as they would in a single run.
#include <fmt/core.h>

#include "base/error.h"
#include "base/saturate.h"
#include "optimizer/split.h"
#include "plan/analysis.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

void load_stored_cell(const Call& call, ColumnBuffer& out) {
  for (const Row row : call.rows) {
    Bytes rest = call.args[0].as<Packet>()[row].bytes();
    for (int64_t skipped = call.args[1].as<int64_t>()[row]; skipped > 0; --skipped) {
      if (const uint64_t size = read_varint(rest)) read_bytes(rest, size - 1);
    }
    out.set_null(row);
    if (read_varint(rest) == 0) continue;
    out.nulls()[row] = 0;
    read_cell(out.type(), rest, out.cell(row), call.arena);
  }
}

void test_stored_cut(const Call& call, ColumnBuffer& out) {
  for (const Row row : call.rows) out.set(row, call.args[0].as<Packet>()[row].len == call.args[1].as<int64_t>()[row]);
}

// Null keys belong to the first share.
void test_share(const Call& call, ColumnBuffer& out) {
  const Column& key = call.args[0];
  for (const Row row : call.rows) {
    const uint64_t hash = key.nulls[row] ? 0 : hash_cell(key.type, key.cell(row), 0);
    out.set(row, hash % call.args[2].as<uint64_t>()[row] == call.args[1].as<uint64_t>()[row]);
  }
}

class HalfMaker {
 public:
  explicit HalfMaker(Graph& graph) : graph_(graph), pool_(graph.exprs), demands_(demand_of(graph)) {}

  void keep_share(Expr key, const Share& share) {
    const auto number = [this](uint64_t value) { return pool_.integer(static_cast<int64_t>(value)); };
    const Expr test = pool_.call("_in_share", {key, number(share.index), number(share.count)},
                                 {.result = type_of(Kind::Bool), .kernel = test_share, .cost = 10});
    const std::vector<Reader> readers = readers_of(graph_).at(graph_.source);
    Node* filter = graph_.add({FilterSpec{}, {{.node = graph_.source, .args = {test}}}});
    filter->label = "--share";
    for (const Reader& reader : readers) reader.node->inputs[reader.port].node = filter;
  }

  void rewrite(const std::vector<Node*>& cuts, const Halves& halves) {
    std::vector<Stored> all;
    for (Node* cut : cuts) all.push_back(stored_at(*cut));
    for (size_t i = 0; halves.loads && i < all.size(); ++i) load(all[i], i);
    if (halves.loads) forget_lost_holds();
    if (halves.stores) store(all);
    graph_.tidy();
  }

 private:
  struct Stored {
    Node* cut;
    const Node* window = nullptr;  // of an agg
    Exprs columns;                 // before any keys and states
  };

  Stored stored_at(Node& cut) {
    Stored stored{&cut};
    const Port& port = cut.input();
    if (cut.is<ResultSpec>()) return {&cut, nullptr, port.args};
    ExprSet columns = demands_.at(&cut).columns;
    if (cut.is<OrderSpec>()) cut.for_each_read(0, [&columns](Expr read) { columns.merge(columns_of(read)); });
    for (const Expr added : cut.added_columns()) columns.erase(added);
    for (const auto& node : graph_.nodes) {
      if (!node->is<TimeWindowSpec>() || node->outputs[kWindowId] != port.window) continue;
      stored.window = node.get();
      stored.columns = {node->outputs[kWindowTs]};
      for (const Expr output : node->outputs) columns.erase(output);
    }
    stored.columns.insert(stored.columns.end(), columns.begin(), columns.end());
    if (std::ranges::any_of(columns, [](Expr column) { return column->type->kind == Kind::Packet; })) {
      throw UsageError(fmt::format("this query cannot be split: {} keeps packets\nhint: aggregate first", cut.label));
    }
    return stored;
  }

  void load(Stored& stored, size_t number) {
    Node& cut = *stored.cut;
    const Expr packet = graph_.source->outputs[0];
    const auto call = [&](const char* name, size_t argument, Type type, Kernel kernel) {
      return pool_.call(name, {packet, pool_.integer(static_cast<int64_t>(argument))},
                        {.result = type, .kernel = std::move(kernel), .reach = Reach::Record});
    };
    const auto add = [&](Spec spec, Port input, Exprs outputs) {
      return graph_.add(
          {.spec = std::move(spec), .inputs = {std::move(input)}, .outputs = std::move(outputs), .label = cut.label});
    };
    const Expr is_mine = call("_stored_cut", number, type_of(Kind::Bool), test_stored_cut);
    Node* cells = add(ComputeSpec{}, {add(FilterSpec{}, {.node = graph_.source, .args = {is_mine}}, {})}, {});
    // Gives the next stored cell a column: `column` itself, or a new one like it.
    const auto next = [&](Expr column, bool is_new) {
      cells->input().args.push_back(call("_stored_cell", cells->outputs.size(), column->type, load_stored_cell));
      return cells->outputs.emplace_back(is_new ? pool_.column_like(column, column->name) : column);
    };

    Port& port = cut.input();
    port.node = cells;
    if (cut.is<ResultSpec>()) {
      for (Expr& column : stored.columns) column = next(column, true);
      port = {.node = cells, .args = stored.columns};
      return;
    }
    for (const Expr column : stored.columns) next(column, stored.window && column == stored.columns[0]);
    auto* aggregate = cut.as<AggregateSpec>();
    if (!aggregate) return;
    aggregate->merges_states = true;
    for (size_t i = 0; i < port.keys.size(); ++i) port.keys[i] = next(cut.outputs[i], true);
    for (AggregateCall& each : cut.aggregates) {
      each.args = {next(pool_.column("state", type_of(Kind::Bytes)), false)};
      each.condition = nullptr;
    }
    if (!stored.window) return;
    // A stored row belongs to just the window that starts at its time.
    TimeWindowSpec spec = *stored.window->as<TimeWindowSpec>();
    spec.wait = spec.wait == kForever ? spec.wait : saturated_add(spec.wait, spec.size - spec.step);
    spec.size = spec.step;
    port.node = add(spec, {.node = cells, .ts = cells->outputs[0]}, stored.window->outputs);
  }

  // The operators before the cuts are gone, and nothing need wait for them.
  void forget_lost_holds() {
    graph_.tidy();
    std::unordered_set<Expr> made;
    for (const auto& node : graph_.nodes) {
      for (Port& port : node->inputs) std::erase_if(port.holds, [&made](Expr tag) { return !made.contains(tag); });
      made.insert(node->outputs.begin(), node->outputs.end());
      made.insert(node->hold);
    }
    graph_.outline.input.records.reset();
  }

  void store(const std::vector<Stored>& all) {
    std::vector<Node> results;
    graph_.outline.results.clear();
    for (const auto& [cut, window, columns] : all) {
      Port port{.node = cut->input().node, .args = columns};
      if (auto* aggregate = cut->as<AggregateSpec>()) {
        aggregate->gives_states = true;
        aggregate->emits_empty = false;
        for (AggregateCall& call : cut->aggregates) call.output = pool_.column("state", type_of(Kind::Bytes));
        port.node = cut;
        std::ranges::copy(cut->added_columns(), std::back_inserter(port.args));
      }
      Result& result = graph_.outline.results.emplace_back(Result{cut->label});
      for (const Expr column : port.args) result.schema.push_back({column->name, column->type});
      results.push_back({.spec = ResultSpec{results.size()}, .inputs = {port}, .label = cut->label});
    }
    std::erase_if(graph_.nodes, [](const auto& node) { return node->template is<ResultSpec>(); });
    for (Node& result : results) graph_.add(std::move(result));
  }

  Graph& graph_;
  ExprPool& pool_;
  std::unordered_map<const Node*, Demand> demands_;
};

}  // namespace

void keep_halves(Graph& graph, const Halves& halves) {
  const Split split = plan_split(graph);
  if (split.by == Split::By::Nothing) throw UsageError("this query cannot be split: " + split.obstacle);
  if (split.by == Split::By::Key && !halves.loads && !halves.share) {
    throw UsageError(
        fmt::format("this query cannot be split by input: {}\n"
                    "hint: split it by key: run each --share I/N on the whole input",
                    split.obstacle));
  }
  if (split.by == Split::By::Input && halves.share) {
    throw UsageError("--share is for queries that are split by key\nhint: give each run its own part of the input");
  }
  HalfMaker maker(graph);
  if (halves.share) maker.keep_share(split.key, *halves.share);
  maker.rewrite(split.cuts, halves);
}

}  // namespace tq
