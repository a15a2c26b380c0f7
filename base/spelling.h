// Guesses what a misspelt name was meant to be.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tq {

// The few candidates that `name` is most likely a misspelling of.
std::vector<std::string> closest_names(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace tq
