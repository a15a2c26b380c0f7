// IPFIX's information elements: their names, and what their bytes mean. NetFlow v9 shares their numbers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "types/cells.h"

namespace tq {

// An element is its number, with that of its enterprise in the bits above.
constexpr uint64_t enterprise_element(uint32_t enterprise, uint16_t number) {
  return uint64_t{enterprise} << 16 | number;
}
// RFC 5103.
constexpr uint64_t reverse_element(uint16_t number) { return enterprise_element(29305, number); }

// How a query reads an element: by a function of a packed record and the element.
struct ElementReader {
  uint64_t element = 0;
  std::string function;
};
// For an IANA name, its `reverse` form, or `element_[ENTERPRISE_]NUMBER[.TYPE]`.
std::optional<ElementReader> find_flow_element(std::string_view name);
std::vector<std::string> flow_element_names();

// A packed record is a run of these: the element in 8 bytes, the size in 2, and the value.
constexpr size_t kPackedElementHeader = 10;

// Each gives nothing for a size that the type cannot have. Numbers may be of reduced size.
std::optional<uint64_t> element_number(Bytes value);
std::optional<double> element_float(Bytes value);
std::optional<Addr> element_address(Bytes value);
// Since 1970, in this unit of nanoseconds.
std::optional<int64_t> element_time(Bytes value, int64_t unit);
std::optional<int64_t> element_ntp_time(Bytes value, bool is_in_microseconds);

}  // namespace tq
