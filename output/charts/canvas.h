// A chart in characters.
#pragma once

#include "output/charts/plot.h"

namespace tq {

// Its title, about `height` lines of plot, and its axes. One series is drawn in Braille dots, which are finer than
// characters. Several each get a character, so that they can be told apart without colour.
std::string draw_in_characters(const Chart& chart, size_t width, size_t height, const Style& style);

}  // namespace tq
