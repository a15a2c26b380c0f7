// `indicator(x, list)`. Its list is read when the query is compiled, and draws on the memory of the tables.
#include "lang/bind/indicators.h"

#include "functions/lift.h"
#include "plan/replaceable.h"

namespace tq {
namespace {

// The binder reads the list, so no call is resolved here.
const bool kIndicatorDefined = define(
    "indicator(x, list)", "The entry of a file of indicators that an address, name, URL or hash matches; or null",
    [](Arguments) { return std::nullopt; });

Kernel search_of(const std::shared_ptr<const IndicatorList>& list, Type type) {
  return type == kAddr ? lift([list](Addr address, Bytes) { return list->find(address); })
                       : lift([list](Bytes text, Bytes) { return list->find(text.text()); });
}

// An entry is copied, as its list may be gone before the batch is.
Kernel search_of(const std::shared_ptr<Replaceable<IndicatorList>>& lists, Type type) {
  return [lists, type](const Call& call, ColumnBuffer& out) {
    const Kernel search = search_of(lists->get(), type);
    search(call, out);
    for (const Row row : call.rows) {
      if (!out.nulls()[row]) out.set(row, call.arena.copy(load<Bytes>(out.cell(row))));
    }
  };
}

}  // namespace

Expr bind_indicator(const Exprs& args, const Term& term, const Env& env) {
  if (args.size() != 2 || (args[0]->type != kAddr && args[0]->type != kString) || args[1]->type != kString ||
      !args[1]->is_constant()) {
    fail(term.span, "`indicator` takes an address or a string, and the path of a list as a constant or a `param`",
         "write `indicator(dst, \"bad.txt\")`; take the elements of a list one by one, with `unnest` or `filter`");
  }
  const std::string path(args[1]->constant.as<Bytes>().text());
  if (path.empty()) throw UsageError("this query needs a list of indicators\nhint: give its file: -P list=FILE");
  const std::shared_ptr<const IndicatorList> list = env.compilation().load_indicators(path);
  Kernel kernel = search_of(list, args[0]->type);
  if (ReplaceableCalls* calls = env.compilation().options.replaceable) {
    const auto place = calls->indicators.try_emplace(path, std::make_shared<Replaceable<IndicatorList>>(list)).first;
    kernel = search_of(place->second, args[0]->type);
  }
  return env.pool().call("indicator", args, {.result = kString, .kernel = std::move(kernel), .cost = 200});
}

}  // namespace tq
