// The forms under which indicators are looked up: one for all the ways to write each.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "types/cells.h"

namespace tq {

// It starts with a zero byte, then the prefix length, as no other key does.
std::string key_of_net(const Net& net);
std::optional<Addr> address_in(std::string_view text);

// Without its scheme, user, usual port and fragment, and with its host in lower case. `host` is that, with no port.
struct PlainUrl {
  explicit PlainUrl(std::string_view url);

  std::string text;
  std::string host;
  bool has_path = false;
};

// Calls `take` with each key of a word of a list. Returns false, with no call, if it is no indicator.
bool keys_of_indicator(std::string_view word, const std::function<void(std::string_view key)>& take);

}  // namespace tq
