// MaxMind databases. Their library is not instrumented, so the functions are called directly, to try many inputs.
#include "tests/fuzz/support.h"
#include "types/function.h"

namespace tq::fuzz {
namespace {

void look_up_addresses(const char* function, const std::string& file, size_t file_size) {
  const Addr addresses[] = {Addr::v4(0xc0000209), Addr::v4(0), {0x20010db800000000, 1}, {0, 0}, {~0ULL, ~0ULL}};
  const Value path = Value::of(type_of(Kind::String), Bytes::of(file));
  const Argument arguments[] = {{type_of(Kind::Addr)}, {path.type(), &path}};
  const Overload overload = find_functions(function)[0].resolve(arguments).value();
  const Column columns[] = {{arguments[0].type, addresses}};
  Arena arena;
  Report report;
  ColumnBuffer out(overload.result, std::size(addresses));
  overload.kernel({columns, first_rows(std::size(addresses)), arena, report}, out);
  for (size_t row = 0; row < std::size(addresses) && overload.result == path.type(); ++row)
    require(out.view().nulls[row] || out.as<Bytes>()[row].size < file_size, "a text is shorter than its database");
}

void read_database(std::string_view input) {
  const MemoryFile file(input);
  for (const char* function : {"geo_country", "geo_asn", "geo_org"}) {
    try {
      look_up_addresses(function, file.path(), input.size());
    } catch (const ArgumentError&) {
    }
  }
}

const bool has_geo_target = add_target("mmdb", read_database);

}  // namespace
}  // namespace tq::fuzz

// When MMDB_open() of libmaxminddb 1.7 refuses a file's metadata, it can lose memory that no caller can reach.
extern "C" const char* __lsan_default_suppressions() { return "leak:libmaxminddb.so\n"; }
