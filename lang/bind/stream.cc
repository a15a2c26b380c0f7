#include "lang/bind/stream.h"

#include "base/saturate.h"

namespace tq {

void Timing::postpone(int64_t shift) {
  lag = saturated_add(lag, shift);
  lead = saturated_add(lead, shift);
  delay = saturated_add(delay, shift);
}

const Scope* Stream::innermost_window() const {
  const auto found = std::find_if(scopes.rbegin(), scopes.rend(), [](const Scope& scope) { return scope.window; });
  return found == scopes.rend() ? nullptr : &*found;
}

Port Stream::scoped_port() const {
  Port port{node};
  std::unordered_set<Expr> seen;
  for (const Scope& scope : scopes) {
    if (scope.per_substream) {
      port.keys.clear();
      seen.clear();
    }
    if (scope.window) port.window = scope.window;
    if (scope.key && seen.insert(scope.key).second) port.keys.push_back(scope.key);
  }
  return port;
}

Port Stream::window_port() const {
  const Scope* outer = innermost_window();
  return {.node = node, .window = outer ? outer->window : nullptr, .ts = ts, .holds = timing.holds};
}

void Stream::close_scope(size_t index) {
  const Scope& scope = scopes[index];
  if (scope.callers) {
    fail(scope.span, "a query that combines streams cannot run for each of these",
         "add `| mux` before it, or choose with `where`");
  }
  if (scope.awaits_agg) fail(scope.span, "a moving window needs an `agg`", "write `window 5s moving | agg sum(len)`");
  for (const NamedValue& column : scope.columns) {
    if (column.name != "ts") assign_value(unprinted, column);
  }
  scopes.erase(scopes.begin() + static_cast<ptrdiff_t>(index));
}

void Stream::close_innermost_scope() { close_scope(scopes.size() - 1); }

void Stream::close_all_scopes() {
  while (!scopes.empty()) close_innermost_scope();
}

}  // namespace tq
