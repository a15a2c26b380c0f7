// What ties a partial state to the plan that stored it.
#pragma once

#include "plan/graph.h"

namespace tq {

// It is taken before the graph is split or optimized, and lives no longer than the graph's expressions.
class Fingerprint {
 public:
  enum class Match : uint8_t { No, Yes, ButForRepeats };

  Fingerprint() = default;
  explicit Fingerprint(const Graph& graph);

  // Equal for graphs that compute the same, whatever their files' names, layout and comments.
  uint64_t value() const;
  // Release 70d69e9 knew what a query reads of repeated records only by how many expressions its compiler had made by
  // then. Those numbers have moved, so it tries the ones near today's, and cannot tell such reads apart.
  Match match_released(uint64_t stored) const;

 private:
  class Hasher;
  using Step = std::variant<uint64_t, Expr>;

  void add(auto... words) { (steps_.emplace_back(static_cast<uint64_t>(words)), ...); }
  void add_expr(Expr expr, ExprSet& seen);
  uint64_t number_of(const void* thing) { return numbers_.try_emplace(thing, numbers_.size()).first->second; }
  Node as_released(Node node);

  const ExprPool* pool_ = nullptr;
  std::vector<Step> steps_;
  std::unordered_map<const void*, uint64_t> numbers_;  // of nodes and columns, in order of their first use
  std::unordered_map<Expr, uint64_t> newer_columns_;   // the hashes of outputs that no release had
  std::set<uint32_t> repeat_ids_;
};

}  // namespace tq
