// Errors for names that mean nothing.
#pragma once

#include "lang/bind/env.h"

namespace tq {

[[noreturn]] void fail_unknown_name(const Name& name, const Env& env);
[[noreturn]] void fail_unknown_function(const Name& name, const Env& env);
// In undecoded.cc.
bool is_known_elsewhere(std::string_view protocol);

}  // namespace tq
