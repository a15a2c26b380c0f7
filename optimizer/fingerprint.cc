#include "optimizer/fingerprint.h"

#include "base/hash.h"
#include "plan/elements.h"
#include "plan/traits.h"
#include "types/cell_ops.h"

namespace tq {
namespace {

uint64_t hash_of_text(std::string_view text) { return hash_bytes(Bytes::of(text), 0); }

}  // namespace

class Fingerprint::Hasher {
 public:
  using OldIds = std::map<uint32_t, uint32_t>;

  // Without `old_ids`, what is computed for each repeated record counts by its own hash.
  Hasher(const Fingerprint& plan, const OldIds* old_ids)
      : plan_(plan), old_ids_(old_ids), hashes_(plan.newer_columns_) {}

  uint64_t hash() {
    uint64_t hash = 0;
    for (const Step& step : plan_.steps_) {
      const Expr* expr = std::get_if<Expr>(&step);
      hash = hash_word(expr ? hash_of(*expr) : std::get<uint64_t>(step), hash);
    }
    return hash;
  }

  // Tries each way to lower the ids from `next` on, in which the distance to today's changes by `change` in all.
  static bool search(const Fingerprint& plan, uint64_t stored, OldIds& ids, OldIds::iterator next, int distance,
                     int change, size_t& work_left) {
    if (next == ids.end()) {
      if (change > 0) return false;
      Hasher hasher(plan, &ids);
      const bool is_found = hasher.hash() == stored;
      work_left -= std::min(work_left, hasher.hashes_.size());
      return is_found;
    }
    // Today's compiler mostly makes more expressions, so a step back costs twice as much.
    for (int step = -change / 2; step <= change && work_left > 0; ++step) {
      next->second = next->first - (distance + step);
      const int rest = change - std::max(step, -2 * step);
      if (search(plan, stored, ids, std::next(next), distance + step, rest, work_left)) return true;
    }
    return false;
  }

 private:
  uint64_t hash_of(Expr expr) {
    if (const auto found = hashes_.find(expr); found != hashes_.end()) return found->second;
    uint64_t hash = 0;
    if (expr->kind != ExprKind::Column) {
      const auto renamed = [&](uint32_t id) { return old_ids_ ? old_ids_->at(id) : hash_of(plan_.pool_->at(id)); };
      hash = hash_of_text(with_repeat_ids(expr, renamed)) ^
             (expr->constant.is_null() ? 0 : hash_cell(expr->constant.type(), expr->constant.cell(), 1));
    } else if (const auto number = plan_.numbers_.find(expr); number != plan_.numbers_.end()) {
      hash = number->second;
    }
    hash = hash_word(static_cast<uint64_t>(expr->kind), hash_word(hash_of_text(expr->type->name), hash));
    for (const Expr arg : expr->args) hash = hash_word(hash_of(arg), hash);
    return hashes_[expr] = hash;
  }

  const Fingerprint& plan_;
  const OldIds* old_ids_;
  std::unordered_map<Expr, uint64_t> hashes_;
};

Fingerprint::Fingerprint(const Graph& graph) : pool_(&graph.exprs) {
  // A winter and a summer offset tell zones apart well enough.
  add(graph.zone.offset_at(1'700'000'000 * kSecond), graph.zone.offset_at(1'720'000'000 * kSecond));
  ExprSet seen;
  const auto add_step = [&](Expr expr) {
    add_expr(expr, seen);
    steps_.emplace_back(expr);
  };
  for (const auto& node : graph.nodes) {
    add(node->spec.index(), number_of(node.get()));
    for (const uint64_t setting : settings_of(*node)) add(setting);
    Node released = as_released(*node);
    for (size_t port = 0; port < node->inputs.size(); ++port) {
      add(number_of(node->inputs[port].node), node->inputs[port].keys.size());
      released.for_each_read(port, add_step);
    }
    std::ranges::for_each(released.added_columns(), add_step);
    for (const AggregateCall& call : node->aggregates) add(hash_of_text(call.name), call.args.size());
  }
}

void Fingerprint::add_expr(Expr expr, ExprSet& seen) {
  if (newer_columns_.contains(expr) || !seen.insert(expr).second) return;
  if (expr->kind == ExprKind::Column) number_of(expr);
  with_repeat_ids(expr, [&](uint32_t id) { return *repeat_ids_.insert(id).first; });
  for (const Expr arg : expr->args) add_expr(arg, seen);
}

// An output that is left out counts, by its name, where it is read.
Node Fingerprint::as_released(Node node) {
  const NodeTraits traits = traits_of(node);
  for (; node.outputs.size() > traits.released_outputs; node.outputs.pop_back()) {
    newer_columns_[node.outputs.back()] = hash_word(numbers_.size(), hash_of_text(node.outputs.back()->name));
  }
  for (Port& port : node.inputs) port.args.resize(std::min(port.args.size(), traits.released_args));
  return node;
}

uint64_t Fingerprint::value() const { return Hasher(*this, nullptr).hash(); }

Fingerprint::Match Fingerprint::match_released(uint64_t stored) const {
  constexpr int kMostChange = 32;
  if (value() == stored) return Match::Yes;
  Hasher::OldIds ids;
  for (const uint32_t id : repeat_ids_) ids[id] = id;
  size_t work_left = 5'000'000;  // expressions to hash, which takes about a second
  for (int change = 0; change <= kMostChange && !ids.empty(); ++change) {
    if (Hasher::search(*this, stored, ids, ids.begin(), 0, change, work_left)) return Match::ButForRepeats;
  }
  return Match::No;
}

}  // namespace tq
