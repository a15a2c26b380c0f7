// What can be done to one non-null cell of any type. Hot loops specialize on the storage instead.
#pragma once

#include <string>

#include "base/arena.h"
#include "types/type.h"

namespace tq {

// Negative, zero or positive. Lists compare element by element, and packets by number.
int compare_cells(Type type, const void* a, const void* b);

// Equal cells hash alike, on every machine.
uint64_t hash_cell(Type type, const void* cell, uint64_t seed);

// How many bytes the cell points to, as a multiple of 8.
size_t borrowed_size(Type type, const void* cell);

// Copies those bytes to `to`, which is aligned to 8, and points the cell at the copy. Returns the copy's end.
uint8_t* copy_borrowed(Type type, void* cell, uint8_t* to);

// Appends a form of the cell that holds no pointers, so that equal cells give equal bytes. A packet's origin is
// written as an address, so packets can be read back only by the process that wrote them.
void write_cell(Type type, const void* cell, std::string& out);

// Reads what write_cell() wrote and moves `in` past it. The cell borrows from `in` and `arena`. Throws RunError if
// the bytes run out, or are no value of the type.
void read_cell(Type type, Bytes& in, void* cell, Arena& arena);

// The pieces of those two, for other formats.
void write_varint(uint64_t value, std::string& out);
uint64_t read_varint(Bytes& in);
Bytes read_bytes(Bytes& in, size_t count);
// Throws RunError unless what was read is something that tq could have written.
void check_stored(bool is_possible);

}  // namespace tq
