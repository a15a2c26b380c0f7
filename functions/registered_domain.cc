// The domain that a name's owner registered, by the public suffix list that is built into libpsl.
#include <libpsl.h>

#include "base/ascii.h"
#include "base/shared_library.h"
#include "functions/lift.h"
#include "types/text.h"

namespace tq {
namespace {

const SharedLibrary& libpsl() {
  static const SharedLibrary library("libpsl.so.5", 1 << 20);
  return library;
}

std::optional<std::string> registered_domain(std::string_view name) {
  const bool is_bracketed = name.starts_with('[') && name.ends_with(']');
  if (parse_value(kAddr, is_bracketed ? name.substr(1, name.size() - 2) : name)) return std::string(name);
  if (name.ends_with('.')) name.remove_suffix(1);
  if (name.empty() || name.find('\0') != name.npos) return std::nullopt;
  const psl_ctx_t* list = TQ_SYMBOL(libpsl(), psl_builtin)();
  if (!list) throw RunError("`registered_domain` needs a libpsl that has the public suffix list built in");
  const std::string lower = lower_case(name);
  const char* domain = TQ_SYMBOL(libpsl(), psl_registrable_domain)(list, lower.c_str());
  return domain ? std::optional<std::string>(domain) : std::nullopt;
}

const bool kRegisteredDomainDefined = define(
    "registered_domain(name)",
    "A name's public suffix and one label more, as example.co.uk; an address stays as it is, and a bare suffix is null",
    {kString}, kString, [](Bytes name) { return registered_domain(name.text()); }, {.cost = 300});

}  // namespace
}  // namespace tq
