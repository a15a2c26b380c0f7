// `indicator(x, list)`. Its list is read once, when the query is compiled, and draws on the memory of the tables.
#include "lang/bind/indicators.h"

#include "functions/lift.h"
#include "records/indicator_list.h"

namespace tq {
namespace {

// The binder reads the list, so no call is resolved here.
const bool kIndicatorDefined = define(
    "indicator(x, list)", "The entry of a file of indicators that an address, name, URL or hash matches; or null",
    [](Arguments) { return std::nullopt; });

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
  Kernel kernel = args[0]->type == kAddr ? lift([list](Addr address, Bytes) { return list->find(address); })
                                         : lift([list](Bytes text, Bytes) { return list->find(text.text()); });
  return env.pool().call("indicator", args, {.result = kString, .kernel = std::move(kernel), .cost = 200});
}

}  // namespace tq
