// Lets aggregates that have one key and one window, but different filters, keep their groups in one table.
//
//   where A | window 1m | agg count() by src        where A or B | window 1m
//   where B | window 1m | agg sum(len) by src   =>    | agg count(where A), sum(len where B) by src
//
// Each reader then takes the groups that had a record of its own, in the order of those first records. `conns` is
// shared in the same way, if the filters differ only in what is the same for all of a connection's packets.
//
// This only gives the operators equal inputs. The sharing of twins then merges them.
#include <map>

#include "optimizer/passes.h"
#include "plan/resolve.h"
#include "protocols/decode/layers.h"

namespace tq {
namespace {

// Every group of a shared table has room for the states of all its readers.
constexpr size_t kMostArms = 16;
constexpr size_t kMostStateOfAnArm = 96;

// An aggregate, and what leads to it from the operator before.
struct Arm {
  Node* aggregate = nullptr;
  Node* first = nullptr;  // its window or its `conns`, or else itself
  Node* from = nullptr;
  Exprs terms;               // of the filters between those two
  Expr condition = nullptr;  // those of them that some arm of its table lacks
  Node* sort = nullptr;      // that orders all of its rows anyway
};

// The share of packets that a condition is taken to pass.
float share_passing(Expr condition) {
  if (condition->is_true()) return 1;
  if (condition->is_call("has_layers")) {
    const auto layers = condition->args[1]->constant.as<uint8_t>();
    return layers & kHasIpv4 ? 0.9F : layers & kHasTcp ? 0.75F : 0.2F;
  }
  const bool needs_all = condition->kind == ExprKind::And;
  if (!needs_all && condition->kind != ExprKind::Or) return likely_to_pass(condition);
  float product = 1;
  for (const Expr term : condition->args) product *= needs_all ? share_passing(term) : 1 - share_passing(term);
  return needs_all ? product : 1 - product;
}

// What a record costs an arm that has its own table, in units of what a condition costs each record of a shared one.
float cost_apart(const Arm& arm) { return is_conns(*arm.first) ? 8 : arm.first != arm.aggregate ? 4 : 2; }

class TableSharer {
 public:
  explicit TableSharer(Graph& graph) : graph_(graph), readers_(readers_of(graph)), demands_(demand_of(graph)) {}

  void share() {
    std::map<std::tuple<const Node*, Exprs, Exprs>, std::vector<size_t>> alike;
    std::vector<std::vector<Arm>> tables;
    for (const auto& node : graph_.nodes) {
      const std::optional<Arm> arm = arm_of(*node);
      if (!arm) continue;
      std::vector<size_t>& numbers = alike[{&before_field_trackers(*arm->from), node->input().keys, own_terms(*arm)}];
      const auto number = std::ranges::find_if(numbers, [&](size_t each) { return fits(*arm, tables[each]); });
      if (number != numbers.end()) {
        tables[*number].push_back(*arm);
      } else {
        numbers.push_back(tables.size());
        tables.push_back({*arm});
      }
    }
    for (std::vector<Arm>& arms : tables) {
      const Exprs common = take_common_terms(arms);
      std::erase_if(arms, [](const Arm& arm) { return share_passing(arm.condition) * cost_apart(arm) <= 1; });
      if (arms.size() > 1) join_if_it_pays(arms, common);
    }
  }

 private:
  std::optional<Arm> arm_of(Node& node) const {
    const auto* spec = node.as<AggregateSpec>();
    if (!spec || spec->emits_empty || spec->gives_states || spec->merges_states) return {};
    Arm arm{.aggregate = &node, .first = node.input().window ? node.input().node : &node, .sort = sort_after(node)};
    const Port& port = arm.first->input();
    if (arm.first != &node) {
      const bool opens_it = traits_of(*arm.first).opens_window && arm.first->outputs[kWindowId] == node.input().window;
      if (!opens_it || readers_.at(arm.first).size() > 1 || port.window || !port.holds.empty()) return {};
    }
    for (arm.from = port.node; arm.from->is<FilterSpec>(); arm.from = arm.from->input().node)
      std::ranges::copy(conjuncts_of(condition_of(*arm.from)), std::back_inserter(arm.terms));
    // Other readers' connections would hold back the windows that follow, and large states would keep them all
    // from being divided.
    const bool suits = is_conns(*arm.first) ? demands_.at(&node).holds.empty() && !tail_of(*arm.first, readers_).empty()
                                            : suits_any_filter(arm);
    return suits ? std::optional(arm) : std::nullopt;
  }

  bool suits_any_filter(const Arm& arm) const {
    const Node& node = *arm.aggregate;
    const Exprs& keys = node.input().keys;
    const auto* window = arm.first->as<TimeWindowSpec>();
    if (keys.empty() || &before_field_trackers(*arm.from) != graph_.source) return false;
    if (arm.first != &node && (!window || window->fill || window->wait == kForever)) return false;
    // Sorting its rows again must cost little.
    if (!arm.sort && (keys.size() > 1 || keys[0]->type->kind == Kind::Flow)) return false;
    size_t state = 0;
    for (const AggregateCall& call : node.aggregates) state += call.overload.aggregate->state_size();
    // A group's other columns would be those of another reader's record.
    ExprSet carried = demands_.at(&node).columns;
    for (const Node* each : {arm.first, arm.aggregate}) {
      for (const Expr own : each->added_columns()) carried.erase(own);
    }
    return carried.empty() && state <= kMostStateOfAnArm;
  }

  Node* sort_after(const Node& aggregate) const {
    for (const Node* node = &aggregate; readers_.at(node).size() == 1;) {
      Node* next = readers_.at(node)[0].node;
      const Port& port = next->input();
      if (next->is<OrderSpec>()) return port.keys.empty() && port.window == aggregate.input().window ? next : nullptr;
      if (!next->is<FilterSpec>()) break;
      node = next;
    }
    return nullptr;
  }

  // The terms that cannot become conditions.
  static Exprs own_terms(const Arm& arm) {
    if (!is_conns(*arm.first)) return {};
    const Expr proto = arm.first->input().args[kProto];
    const auto is_of_flow = [proto](Expr term) {
      bool is = true;
      visit_parts(term, [&](Expr part) {
        const bool tests_transport =
            part->is_call("has_layers") && !(part->args[1]->constant.as<int64_t>() & ~kHasPorts);
        is &= part->kind != ExprKind::Column;
        return part != proto && !(tests_transport && columns_of(part) == columns_of(proto));
      });
      return is;
    };
    ExprSet terms(arm.terms.begin(), arm.terms.end());
    std::erase_if(terms, is_of_flow);
    return {terms.begin(), terms.end()};
  }

  static bool fits(const Arm& arm, const std::vector<Arm>& table) {
    const Arm& other = table[0];
    if (table.size() == kMostArms || arm.aggregate->spec != other.aggregate->spec) return false;
    if (!std::ranges::all_of(table, [&](const Arm& each) { return with_more_fields(each.from, arm.from); }))
      return false;
    Port port = arm.first->input();
    port.node = other.first->input().node;
    return arm.first->spec == other.first->spec && port == other.first->input();
  }

  // Sets each arm's condition to its other terms.
  Exprs take_common_terms(std::vector<Arm>& arms) {
    Exprs common = arms[0].terms;
    for (const Arm& arm : arms)
      std::erase_if(common, [&](Expr term) { return std::ranges::count(arm.terms, term) == 0; });
    for (Arm& arm : arms) {
      std::erase_if(arm.terms, [&](Expr term) { return std::ranges::count(common, term) > 0; });
      arm.condition = graph_.exprs.all_of(arm.terms);
    }
    return common;
  }

  // It saves work only on the records that several arms get.
  void join_if_it_pays(const std::vector<Arm>& arms, Exprs terms) {
    ExprPool& pool = graph_.exprs;
    Exprs conditions;
    for (const Arm& arm : arms) conditions.push_back(arm.condition);
    const Expr any = pool.any_of(conditions);
    float gain = -share_passing(any) * cost_apart(arms[0]);
    for (const Arm& arm : arms)
      gain += share_passing(arm.condition) * cost_apart(arm) - (arm.condition == any ? 0.0F : 1.0F);
    if (gain <= 0) return;
    terms.push_back(any);
    Port shared{.node = arms[0].from};
    for (const Arm& arm : arms) shared.node = with_more_fields(shared.node, arm.from);
    insert_filter(graph_, shared, pool.all_of(terms), arms[0].aggregate->label);
    for (const Arm& arm : arms) {
      arm.first->input().node = shared.node;
      if (arm.condition != any) restrict(arm);
    }
  }

  void restrict(const Arm& arm) {
    const Expr condition = arm.condition;
    ExprPool& pool = graph_.exprs;
    Node& node = *arm.aggregate;
    for (AggregateCall& call : node.aggregates) {
      call.condition = call.condition ? pool.all_of({condition, call.condition}) : condition;
      for (Expr& arg : call.args) {
        if (!is_plain(arg)) arg = pool.choose(condition, arg, pool.null(arg->type));
      }
    }
    // Connections end in the same order, whichever of them are read.
    const bool is_ordered = is_conns(*arm.first);
    AggregateCall first{.name = "first", .condition = condition};
    first.args = {is_ordered ? pool.boolean(true) : resolve_call(pool, "_frame_number", {graph_.source->outputs[0]})};
    first.overload = resolve_aggregate(pool, first.name, first.args).value();
    first.output = pool.column("first_record", first.overload.result);
    node.aggregates.push_back(first);

    Port rows{.node = &node};
    insert_filter(graph_, rows, pool.is_not_null(first.output), node.label);
    if (!is_ordered && arm.sort) {
      arm.sort->input().args.push_back(first.output);
      arm.sort->as<OrderSpec>()->descending.push_back(false);
    } else if (!is_ordered) {
      rows.node = graph_.add({.spec = OrderSpec{.descending = {false}},
                              .inputs = {{.node = rows.node, .window = node.input().window, .args = {first.output}}},
                              .label = node.label});
    }
    for (const Reader& reader : readers_.at(&node)) reader.node->inputs[reader.port].node = rows.node;
  }

  // Whether it is cheap to compute for other readers' records too, and cannot overflow there.
  static bool is_plain(Expr value) {
    return value->args.empty() || (is_packet_call(value) && value->cost <= kCheapField);
  }

  Graph& graph_;
  const Readers readers_;
  const std::unordered_map<const Node*, Demand> demands_;
};

}  // namespace

void share_tables(Graph& graph) { TableSharer(graph).share(); }

}  // namespace tq
