// A chart in a page.
#pragma once

#include "output/charts/plot.h"

namespace tq {

// A figure that stretches to any width, as only its marks are SVG and its labels are text. It lists its points for the
// page's script, which shows the nearest one's values.
std::string draw_in_svg(const Chart& chart, Plot& plot);

}  // namespace tq
