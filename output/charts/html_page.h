// The frame of an HTML page, around the sections that make_html_writer() gives. The page needs no other file.
#pragma once

#include <string>

namespace tq {

std::string html_escaped(std::string_view text);
std::string html_page_start(std::string_view title);
std::string html_page_end(std::string_view closing_report);

}  // namespace tq
