// Look-ups in a MaxMind database.
#include <array>

#include "base/descriptor.h"
#include "functions/lift.h"

#ifdef TQ_HAVE_MAXMINDDB
#include <fcntl.h>
#include <maxminddb.h>
#include <netinet/in.h>

#include <cerrno>
#endif

namespace tq {
namespace {

#ifdef TQ_HAVE_MAXMINDDB

// Older versions of the library work out the size of the tree in 32 bits, and then read past the file's end, even while
// they open it. Their own decoder reads the count here, so that no way of encoding it gets by. Any other fault is left
// to the library.
bool claims_too_many_nodes(const std::string& path) {
  constexpr off_t kLargestMetadata = 128 << 10;
  constexpr int64_t kSmallestNode = 6;
  constexpr std::string_view kMarker = "\xab\xcd\xefMaxMind.com";
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const off_t size = file ? lseek(file.get(), 0, SEEK_END) : 0;
  std::string tail(std::clamp<off_t>(size, 0, kLargestMetadata), '\0');
  if (pread(file.get(), tail.data(), tail.size(), size - std::ssize(tail)) != std::ssize(tail)) return false;
  const size_t at = tail.rfind(kMarker);
  if (at == tail.npos || at + kMarker.size() == tail.size()) return false;
  const Bytes metadata = Bytes::of(tail).from(at + kMarker.size());
  const MMDB_s section{.data_section = metadata.data, .data_section_size = static_cast<uint32_t>(metadata.size)};
  MMDB_entry_s start{&section, 0};
  MMDB_entry_data_s count{};
  return MMDB_get_value(&start, &count, "node_count", nullptr) == MMDB_SUCCESS && count.type == MMDB_DATA_TYPE_UINT32 &&
         count.uint32 * kSmallestNode > size;
}

class GeoDatabase {
 public:
  explicit GeoDatabase(const std::string& path) {
    const int status =
        claims_too_many_nodes(path) ? MMDB_INVALID_METADATA_ERROR : MMDB_open(path.c_str(), MMDB_MODE_MMAP, &database_);
    if (status == MMDB_SUCCESS) return;
    throw ArgumentError(1,
                        path + ": " + (status == MMDB_FILE_OPEN_ERROR ? std::strerror(errno) : MMDB_strerror(status)),
                        "name a database in MaxMind's .mmdb format, such as GeoLite2");
  }
  GeoDatabase(const GeoDatabase&) = delete;
  GeoDatabase& operator=(const GeoDatabase&) = delete;
  ~GeoDatabase() { MMDB_close(&database_); }

  // The value at `path` in the address's record; `has_data` is false if there is none.
  MMDB_entry_data_s find(const Addr& address, std::array<const char*, 3> path) const {
    sockaddr_in v4{AF_INET, 0, {htonl(static_cast<uint32_t>(address.lo))}};
    sockaddr_in6 v6{AF_INET6};
    store(&v6.sin6_addr, std::array{__builtin_bswap64(address.hi), __builtin_bswap64(address.lo)});
    const void* socket_address = address.is_v4() ? static_cast<void*>(&v4) : &v6;
    int status = 0;
    MMDB_lookup_result_s result =
        MMDB_lookup_sockaddr(&database_, static_cast<const sockaddr*>(socket_address), &status);
    MMDB_entry_data_s value{};
    if (status != MMDB_SUCCESS || !result.found_entry) return {};
    return MMDB_aget_value(&result.entry, &value, path.data()) == MMDB_SUCCESS ? value : MMDB_entry_data_s{};
  }

  // Whether any record has a value of this type at `path`.
  bool has_any(std::array<const char*, 3> path, uint32_t type) const {
    const auto has = [&](uint8_t kind, MMDB_entry_s entry) {
      MMDB_entry_data_s value{};
      return kind == MMDB_RECORD_TYPE_DATA && MMDB_aget_value(&entry, &value, path.data()) == MMDB_SUCCESS &&
             value.has_data && value.type == type;
    };
    for (uint32_t number = 0; number < database_.metadata.node_count; ++number) {
      MMDB_search_node_s node{};
      if (MMDB_read_node(&database_, number, &node) != MMDB_SUCCESS) continue;
      if (has(node.left_record_type, node.left_record_entry) || has(node.right_record_type, node.right_record_entry))
        return true;
    }
    return false;
  }
  const char* kind() const { return database_.metadata.database_type; }

 private:
  MMDB_s database_{};
};

Kernel geo_kernel(const std::string& file, Type result, std::array<const char*, 3> path) {
  const auto database = std::make_shared<const GeoDatabase>(file);
  if (!database->has_any(path, result == kInt ? MMDB_DATA_TYPE_UINT32 : MMDB_DATA_TYPE_UTF8_STRING)) {
    throw ArgumentError(1, file + ": is a " + database->kind() + " database, in which no record has `" + path[0] + "`",
                        "`geo_country` reads a Country or City database, and `geo_asn` and `geo_org` an ASN one");
  }
  if (result == kInt) {
    return lift([=](Addr address) {
      const MMDB_entry_data_s value = database->find(address, path);
      return value.has_data && value.type == MMDB_DATA_TYPE_UINT32 ? std::optional<int64_t>(value.uint32)
                                                                   : std::nullopt;
    });
  }
  return lift([=](const Call& call, Addr address) -> std::optional<Bytes> {
    const MMDB_entry_data_s value = database->find(address, path);
    if (!value.has_data || value.type != MMDB_DATA_TYPE_UTF8_STRING) return std::nullopt;
    return call.arena.copy(std::string_view(value.utf8_string, value.data_size));
  });
}

#else

Kernel geo_kernel(const std::string& /*file*/, Type /*result*/, std::array<const char*, 3> /*path*/) {
  throw ArgumentError(1, "this build of tq cannot read MaxMind databases", "install libmaxminddb-dev, and build again");
}

#endif

Resolver geo_resolver(Type result, std::array<const char*, 3> path) {
  return [=](Arguments args) -> std::optional<Overload> {
    if (args.size() != 2 || args[0].type != kAddr || args[1].type != kString) return std::nullopt;
    if (!args[1].constant) throw ArgumentError(1, "the database's path must be a constant or a `param`");
    const std::string file(args[1].constant->as<Bytes>().text());
    return Overload{.result = result, .kernel = geo_kernel(file, result, path), .cost = 300};
  };
}

const bool kGeoDefined[] = {
    define("geo_country(addr, path)", "The ISO code of an address's country, from a MaxMind database",
           geo_resolver(kString, {"country", "iso_code"})),
    define("geo_asn(addr, path)", "The number of an address's autonomous system, from a MaxMind database",
           geo_resolver(kInt, {"autonomous_system_number"})),
    define("geo_org(addr, path)", "The name of an address's autonomous system, from a MaxMind database",
           geo_resolver(kString, {"autonomous_system_organization"})),
};

}  // namespace
}  // namespace tq
