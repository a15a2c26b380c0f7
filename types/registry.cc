// The tables behind register_function() and its kin. They are written only by static initializers.
#include <map>

#include "types/aggregate.h"
#include "types/function.h"
#include "types/protocol.h"
#include "types/rewriter.h"

namespace tq {
namespace {

template <class Entry>
class Registry {
 public:
  static bool add(Entry entry) {
    const std::string name(entry.name);
    entries()[name].push_back(std::move(entry));
    return true;
  }
  static std::span<const Entry> find(std::string_view name) {
    const auto found = entries().find(name);
    return found == entries().end() ? std::span<const Entry>() : found->second;
  }
  static std::vector<const Entry*> all() {
    std::vector<const Entry*> all;
    for (const auto& [name, overloads] : entries()) {
      for (const Entry& entry : overloads) all.push_back(&entry);
    }
    return all;
  }

 private:
  static auto& entries() {
    static std::map<std::string, std::vector<Entry>, std::less<>> by_name;
    return by_name;
  }
};

}  // namespace

bool register_function(Function function) { return Registry<Function>::add(std::move(function)); }
std::span<const Function> find_functions(std::string_view name) { return Registry<Function>::find(name); }
std::vector<const Function*> all_functions() { return Registry<Function>::all(); }

bool register_aggregate(AggregateFunction function) { return Registry<AggregateFunction>::add(std::move(function)); }
std::span<const AggregateFunction> find_aggregates(std::string_view name) {
  return Registry<AggregateFunction>::find(name);
}
std::vector<const AggregateFunction*> all_aggregates() { return Registry<AggregateFunction>::all(); }

bool register_protocol(Protocol protocol) { return Registry<Protocol>::add(protocol); }
const Protocol* find_protocol(std::string_view name) { return Registry<Protocol>::find(name).data(); }
std::vector<const Protocol*> all_protocols() { return Registry<Protocol>::all(); }

bool register_rewriter(RewriterKind kind) { return Registry<RewriterKind>::add(std::move(kind)); }
const RewriterKind* find_rewriter(std::string_view name) { return Registry<RewriterKind>::find(name).data(); }

}  // namespace tq
