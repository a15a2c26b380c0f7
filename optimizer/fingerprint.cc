// fingerprint_of(), of optimizer/split.h.
#include "base/hash.h"
#include "optimizer/split.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

class Fingerprint {
 public:
  uint64_t of(const Graph& graph) {
    // A winter and a summer offset tell zones apart well enough.
    add(graph.zone.offset_at(1'700'000'000 * kSecond), graph.zone.offset_at(1'720'000'000 * kSecond));
    for (const auto& node : graph.nodes) {
      add(node->spec.index(), number_of(node.get()));
      add_settings(*node);
      for (size_t port = 0; port < node->inputs.size(); ++port) {
        add(number_of(node->inputs[port].node), node->inputs[port].keys.size());
        node->for_each_read(port, [this](Expr read) { add(hash_of(read)); });
      }
      for (const Expr column : node->added_columns()) add(hash_of(column));
      for (const AggregateCall& call : node->aggregates) add(hash_text(call.name), call.args.size());
    }
    return hash_;
  }

 private:
  static uint64_t hash_text(std::string_view text) { return hash_bytes(Bytes::of(text), 0); }
  static uint64_t hash_value(const Value& value) {
    return value.is_null() ? 0 : hash_cell(value.type(), value.cell(), 1);
  }

  void add(auto... words) { ((hash_ = hash_word(static_cast<uint64_t>(words), hash_)), ...); }
  uint64_t number_of(const void* thing) { return numbers_.try_emplace(thing, numbers_.size()).first->second; }

  uint64_t hash_of(Expr expr) {
    if (const auto found = hashes_.find(expr); found != hashes_.end()) return found->second;
    uint64_t hash =
        expr->kind == ExprKind::Column ? number_of(expr) : hash_text(expr->name) ^ hash_value(expr->constant);
    hash = hash_word(static_cast<uint64_t>(expr->kind), hash_word(hash_text(expr->type->name), hash));
    for (const Expr arg : expr->args) hash = hash_word(hash_of(arg), hash);
    return hashes_[expr] = hash;
  }

  // Waits are left out: they come from --lateness.
  void add_settings(const Node& node) {
    if (const auto* s = node.as<TimeWindowSpec>()) add(s->size, s->step, s->fill);
    if (const auto* s = node.as<SessionSpec>()) add(s->rows, s->idle, s->max, s->connections);
    if (const auto* s = node.as<MovingWindowSpec>()) add(s->extent.rows, s->extent.time);
    if (const auto* s = node.as<MovingAggregateSpec>()) add(s->extent.rows, s->extent.time);
    if (const auto* s = node.as<RunningSpec>()) add(s->stop_after);
    if (const auto* s = node.as<RewriteSpec>()) add(hash_text(s->kind->name));
    if (const auto* s = node.as<JoinSpec>()) add(s->kind, s->range, s->size, s->one);
    if (const auto* s = node.as<OrderSpec>()) {
      add(s->limit);
      for (const bool descending : s->descending) add(descending);
    }
    if (const auto* s = node.as<TableSpec>()) {
      for (const LookupTable::Column& column : s->table->columns) {
        for (size_t i = 0; i < column.cells.size(); ++i) {
          add(column.cells.is_null(i) ? 0 : hash_cell(column.type, column.cells.cell(i), 1));
        }
      }
    }
  }

  uint64_t hash_ = 0;
  std::unordered_map<const void*, uint64_t> numbers_;
  std::unordered_map<Expr, uint64_t> hashes_;
};

}  // namespace

uint64_t fingerprint_of(const Graph& graph) { return Fingerprint().of(graph); }

}  // namespace tq
