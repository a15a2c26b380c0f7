// fingerprint_of(), of optimizer/split.h.
#include "base/hash.h"
#include "optimizer/split.h"
#include "plan/traits.h"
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
      for (const uint64_t setting : settings_of(*node)) add(setting);
      Node released = as_released(*node);
      for (size_t port = 0; port < node->inputs.size(); ++port) {
        add(number_of(node->inputs[port].node), node->inputs[port].keys.size());
        released.for_each_read(port, [this](Expr read) { add(hash_of(read)); });
      }
      for (const Expr column : released.added_columns()) add(hash_of(column));
      for (const AggregateCall& call : node->aggregates) add(hash_text(call.name), call.args.size());
    }
    return hash_;
  }

 private:
  static uint64_t hash_text(std::string_view text) { return hash_bytes(Bytes::of(text), 0); }
  static uint64_t hash_value(const Value& value) {
    return value.is_null() ? 0 : hash_cell(value.type(), value.cell(), 1);
  }

  // An output that is left out counts, by its name, where it is read.
  Node as_released(Node node) {
    const NodeTraits traits = traits_of(node);
    for (; node.outputs.size() > traits.released_outputs; node.outputs.pop_back()) {
      hashes_[node.outputs.back()] = hash_word(numbers_.size(), hash_text(node.outputs.back()->name));
    }
    for (Port& port : node.inputs) port.args.resize(std::min(port.args.size(), traits.released_args));
    return node;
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

  uint64_t hash_ = 0;
  std::unordered_map<const void*, uint64_t> numbers_;
  std::unordered_map<Expr, uint64_t> hashes_;
};

}  // namespace

uint64_t fingerprint_of(const Graph& graph) { return Fingerprint().of(graph); }

}  // namespace tq
