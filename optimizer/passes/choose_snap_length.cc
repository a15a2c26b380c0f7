// Finds how much of each packet a live capture must keep for the results to be the same.
#include "optimizer/passes.h"

namespace tq {
namespace {

// Enough for a link header; a capture needs some length.
constexpr uint32_t kLeastSnapLength = 64;
// IPv6's first fragment must hold all its headers, and 1280 bytes must be enough for one (RFC 7112, RFC 8200). The rest
// is for link headers, tags and labels.
constexpr uint32_t kHeadersSnapLength = 1280 + 128;

bool is_header(Expr expr) {
  return is_packet_call(expr) && expr->overload->reach == Reach::Headers && expr->type->borrows();
}

bool reads_start_of_header(Expr part) {
  return part->kind == ExprKind::IsNull || (part->overload && part->overload->is_header_start);
}

Reach reach_of(Expr expr) {
  Reach reach = expr->type->kind == Kind::Packet || is_header(expr) ? Reach::Everything : Reach::Record;
  visit_parts(expr, [&](Expr part) {
    if (is_packet_call(part)) reach = std::max(reach, part->overload->reach);
    if (std::ranges::any_of(part->args, is_header) && !reads_start_of_header(part)) reach = Reach::Everything;
    return true;
  });
  return reach;
}

}  // namespace

void choose_snap_length(Graph& graph) {
  Reach reach = Reach::Record;
  for (const auto& node : graph.nodes) {
    const bool passes_columns = traits_of(*node).passes_columns;
    for (size_t port = 0; port < node->inputs.size(); ++port) {
      node->for_each_read(port, [&](Expr value) {
        // A union only hands its packets on, to operators that are looked at in their turn.
        if (passes_columns || value->type->kind != Kind::Packet) reach = std::max(reach, reach_of(value));
      });
    }
  }
  if (reach != Reach::Everything)
    graph.outline.input.snap_length = reach == Reach::Record ? kLeastSnapLength : kHeadersSnapLength;
}

}  // namespace tq
