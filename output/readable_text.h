// Text for people: rounded, with units, and measured in terminal columns.
#pragma once

#include "output/exact_text.h"

namespace tq {

// "1.2 GB", "3.4 ms", "1,234,567", "0.333".
std::string readable_bytes(double bytes);
std::string readable_duration(double nanoseconds);
std::string readable_count(Int128 count);
std::string readable_float(double value);
// A number in a field's unit: for a duration, nanoseconds.
std::string readable_amount(const Field& field, double amount);

// A printed time, less the groups of three zeros that end its fraction.
std::string without_trailing_zeros(std::string time);

// Empty for a null.
std::string readable_cell(const Field& field, const Column& column, Row row, ExactText& exact);
// Whether its values are amounts, which are aligned right and can be plotted.
bool is_amount(const Field& field);
// Whether its rows are sentences, each with the command that shows more.
bool is_findings(const Schema& schema);
// Of an amount or a time.
double amount_of(const Column& column, Row row);

// These take valid UTF-8.
size_t display_width(std::string_view text);
// Ends it with an ellipsis if it is wider than `width`.
std::string clipped(std::string_view text, size_t width);
std::string padded(std::string_view text, size_t width, bool aligns_right);

// Wraps text in a terminal's attributes, such as "1" for bold, if the style has colour.
std::string colored(const Style& style, std::string_view attributes, std::string_view text);

}  // namespace tq
