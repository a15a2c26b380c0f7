#include "protocols/decode/digest_fields.h"

#include "base/cpu.h"
#include "protocols/decode/layers.h"
#include "types/digest.h"
#include "types/keep_rows.h"

namespace tq {
namespace {

using BatchWords = std::array<uint32_t, kBatchCapacity>;
using SixteenBytes [[gnu::vector_size(16)]] = uint8_t;

// `body(digest, cells, nulls)` is compiled for each set of vector instructions.
template <class Cell, class Body>
std::shared_ptr<DigestField> vector_field(Body body, bool may_be_null = true) {
  const auto compute = [body](const Digest& digest, void* cells, uint8_t* nulls) {
    with_best_vectors([=, &digest] {
      digest.with_local_copy([&](const Digest& own) { body(own, static_cast<Cell*>(cells), nulls); });
    });
  };
  return std::make_shared<DigestField>(DigestField{.compute = compute, .may_be_null = may_be_null});
}

inline int32_t mask_if(bool condition) { return -static_cast<int32_t>(condition); }

// How an address is made of the 16 bytes that end with it: by Layers::flags & kHasIp, or 0 if it was cut off.
struct AddressRecipe {
  SixteenBytes keep;
  SixteenBytes tag;
};
const auto kAddressRecipes = [] {
  const auto bytes_of = [](Addr address) { return std::bit_cast<SixteenBytes>(address); };
  return std::array<AddressRecipe, 3>{
      {{}, {bytes_of({0, 0xffffffff}), bytes_of({0, Addr::kV4Tag})}, {bytes_of({~0ULL, ~0ULL}), {}}}};
}();

// Where each address's 16 bytes start, and which recipe it takes.
struct AddressPlan {
  AddressPlan(const Digest& digest, size_t side) : base(digest.base) {
    const auto ipv4_end = static_cast<int32_t>(16 + 4 * side);
    const auto ipv6_end = static_cast<int32_t>(24 + 16 * side);
#pragma omp simd
    for (size_t i = 0; i < digest.padded_count(); ++i) {
      const int32_t end = digest.places.network[i] + (digest.places.kinds[i] & kHasIpv6 ? ipv6_end : ipv4_end);
      starts[i] = end - 16;
      recipes[i] =
          (digest.places.kinds[i] & kHasIp & mask_if(end <= digest.places.end[i])) * uint32_t{sizeof(AddressRecipe)};
    }
  }
  SixteenBytes operator[](size_t i) const {
    const auto& recipe =
        *reinterpret_cast<const AddressRecipe*>(reinterpret_cast<const uint8_t*>(&kAddressRecipes) + recipes[i]);
    const auto wire = load<SixteenBytes>(base + starts[i]);
    const SixteenBytes swapped =
        __builtin_shufflevector(wire, wire, 7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8);
    return (swapped & recipe.keep) | recipe.tag;
  }

  const uint8_t* base;
  std::array<int32_t, kBatchCapacity> starts;
  BatchWords recipes;
};

// Only if inlined is it built for the wider vectors.
[[gnu::always_inline]] inline void compute_flows(const Digest& digest, Flow* cells, uint8_t* nulls) {
  const AddressPlan sources(digest, 0);
  const AddressPlan destinations(digest, 1);
  const uint32_t* wire_ports = digest.transport_word(0);
  // The ends are first written as they come, and then ordered, each step with no branch.
  uint64_t ends[2][2 * kBatchCapacity];
  for (size_t i = 0; i < digest.padded_count(); ++i) {
    store(&ends[0][2 * i], sources[i]);
    store(&ends[1][2 * i], destinations[i]);
  }
  std::array<uint64_t, kBatchCapacity> rests;
  std::array<uint64_t, kBatchCapacity> source_places;
#pragma omp simd
  for (size_t i = 0; i < digest.padded_count(); ++i) {
    const uint64_t ports = __builtin_bswap32(wire_ports[i]);
    const uint64_t swapped = ports >> 16 | (ports & 0xffff) << 16;
    const Addr a{ends[0][2 * i], ends[0][2 * i + 1]};
    const Addr b{ends[1][2 * i], ends[1][2 * i + 1]};
    const bool reversed = (a.hi > b.hi) | ((a.hi == b.hi) & ((a.lo > b.lo) | ((a.lo == b.lo) & (ports > swapped))));
    rests[i] = (reversed ? ports : swapped) | uint64_t{digest.places.kinds[i] >> 8} << 32;
    source_places[i] = reversed ? sizeof(Addr) : 0;
    nulls[i] = !(digest.places.kinds[i] & kHasPorts) | (digest.places.transport[i] + 4 > digest.places.end[i]);
  }
  for (size_t i = 0; i < digest.count; ++i) {
    auto* cell = reinterpret_cast<uint8_t*>(cells + i);
    const size_t place = source_places[i];
    store(cell + place, load<SixteenBytes>(&ends[0][2 * i]));
    store(cell + (place ^ sizeof(Addr)), load<SixteenBytes>(&ends[1][2 * i]));
    store(cell + 2 * sizeof(Addr), rests[i]);
  }
  Row absent[kBatchCapacity];
  for (const Row row : Rows(absent, keep_flagged(first_rows(digest.count), nulls, true, absent))) cells[row] = {};
}

// The bytes from a place to the end of the IP packet.
template <class Test>
DigestForm header_field(int32_t* HeaderPlaces::*place, Test is_present) {
  return vector_field<uint64_t>([=](const Digest& digest, uint64_t* cells, uint8_t* nulls) {
    const Test test = is_present;
    const int32_t* starts = digest.places.*place;
    const auto base = reinterpret_cast<intptr_t>(digest.base);
#pragma omp simd
    for (size_t i = 0; i < digest.padded_count(); ++i) {
      const int32_t present = mask_if(test(digest, i));
      cells[2 * i] = (base + starts[i]) & int64_t{present};
      cells[2 * i + 1] = (digest.places.end[i] - starts[i]) & present;
      nulls[i] = !present;
    }
  });
}

// A big-endian field within four bytes of an IP or transport header.
class HeaderBits {
 public:
  HeaderBits(uint8_t layer_flags, size_t bit_offset, size_t bit_width)
      : flags_(layer_flags),
        is_in_shared_word_(!(layer_flags & kHasIp) && bit_offset / 32 < HeaderPlaces().transport_words.size() &&
                           bit_offset % 32 + bit_width <= 32),
        offset_(is_in_shared_word_ ? bit_offset / 32 * 4 : bit_offset / 8),
        end_(static_cast<int32_t>((bit_offset + bit_width + 7) / 8)),
        shift_(32 - (bit_offset - 8 * offset_) - bit_width),
        mask_(~0U >> (32 - bit_width)) {}

  template <class Cell>
  DigestForm form() const {
    const auto field = vector_field<Cell>([*this](const Digest& digest, Cell* cells, uint8_t* nulls) {
      const HeaderBits own = *this;
      const int32_t* starts = own.starts_in(digest);
      BatchWords own_words;
      const uint32_t* words =
          is_in_shared_word_ ? digest.transport_word(offset_ / 4) : digest.gather(starts, offset_, own_words.data());
#pragma omp simd
      for (size_t i = 0; i < digest.padded_count(); ++i)
        own.write(digest.places.kinds[i], digest.places.end[i] - starts[i], words[i], cells[i], nulls[i]);
    });
    field->compute_rows = [*this](const Digest& digest, Rows rows, void* cells, uint8_t* nulls) {
      const int32_t* starts = starts_in(digest);
      for (const size_t i : rows) {
        write(digest.places.kinds[i], digest.places.end[i] - starts[i],
              load<uint32_t>(digest.base + starts[i] + offset_), static_cast<Cell*>(cells)[i], nulls[i]);
      }
    };
    return field;
  }

 private:
  const int32_t* starts_in(const Digest& digest) const {
    return flags_ & kHasIp ? digest.places.network : digest.places.transport;
  }
  template <class Cell>
  void write(uint32_t kind, int32_t captured, uint32_t word, Cell& cell, uint8_t& is_null) const {
    const bool present = ((kind & flags_) != 0) & (end_ <= captured);
    const uint32_t value = __builtin_bswap32(word) >> shift_ & mask_ & mask_if(present);
    cell = sizeof(Cell) == 1 ? value != 0 : value;
    is_null = !present;
  }

  uint32_t flags_;
  bool is_in_shared_word_;
  size_t offset_;  // of the four bytes
  int32_t end_;
  uint32_t shift_;
  uint32_t mask_;
};

}  // namespace

DigestForm digest_time() { return std::make_shared<DigestField>(DigestField{.array = &FrameList::times}); }
DigestForm digest_length() { return std::make_shared<DigestField>(DigestField{.array = &FrameList::lengths}); }

DigestForm digest_has_layers(uint8_t layer_flags) {
  const auto body = [layer_flags](const Digest& digest, uint8_t* cells, uint8_t*) {
    const uint8_t wanted = layer_flags;
#pragma omp simd
    for (size_t i = 0; i < digest.padded_count(); ++i)
      cells[i] = (static_cast<uint8_t>(digest.places.kinds[i]) & wanted) != 0;
  };
  return vector_field<uint8_t>(body, false);
}

DigestForm digest_proto() {
  return vector_field<int64_t>([](const Digest& digest, int64_t* cells, uint8_t* nulls) {
#pragma omp simd
    for (size_t i = 0; i < digest.padded_count(); ++i) {
      cells[i] = digest.places.kinds[i] >> 8;
      nulls[i] = !(digest.places.kinds[i] & kHasProto);
    }
  });
}

DigestForm digest_address(size_t side) {
  return vector_field<Addr>([side](const Digest& digest, Addr* cells, uint8_t* nulls) {
    const AddressPlan addresses(digest, side);
#pragma omp simd
    for (size_t i = 0; i < digest.padded_count(); ++i) nulls[i] = addresses.recipes[i] == 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < digest.padded_count(); ++i) store(cells + i, addresses[i]);
  });
}

DigestForm digest_flow() {
  return vector_field<Flow>(
      [](const Digest& digest, Flow* cells, uint8_t* nulls) { compute_flows(digest, cells, nulls); });
}

DigestForm digest_ip_length() {
  return vector_field<int64_t>([](const Digest& digest, int64_t* cells, uint8_t* nulls) {
#pragma omp simd
    for (size_t i = 0; i < digest.padded_count(); ++i) {
      cells[i] = digest.places.ip_lengths[i] & mask_if(digest.places.ip_lengths[i] >= 0);
      nulls[i] = digest.places.ip_lengths[i] < 0;
    }
  });
}

DigestForm digest_payload_length() {
  return vector_field<int64_t>([](const Digest& digest, int64_t* cells, uint8_t* nulls) {
    const uint32_t* udp_words = digest.transport_word(1);
    const uint32_t* tcp_words = digest.transport_word(3);
#pragma omp simd
    for (size_t i = 0; i < digest.padded_count(); ++i) {
      const bool is_tcp = digest.places.kinds[i] & kHasTcp;
      const bool is_udp = digest.places.kinds[i] & kHasUdp;
      const int32_t captured = digest.places.end[i] - digest.places.transport[i];
      const auto header = static_cast<int32_t>(is_tcp ? tcp_words[i] >> 2 & 60 : 8);
      const auto udp_length = static_cast<int32_t>(__builtin_bswap32(udp_words[i]) >> 16);
      const int32_t in_ip = digest.places.network[i] + digest.places.ip_lengths[i] - digest.places.transport[i];
      const int32_t length = is_udp & (captured >= 6) & (udp_length >= 8) & (udp_length < in_ip) ? udp_length : in_ip;
      const bool present = (is_udp | (is_tcp & (captured > 12) & (header >= 20))) & (length >= header);
      cells[i] = (length - header) & mask_if(present);
      nulls[i] = !present;
    }
  });
}

DigestForm digest_tcp_length() {
  return vector_field<int64_t>([](const Digest& digest, int64_t* cells, uint8_t* nulls) {
    const uint32_t unbounded = mask_if(digest.origin->link_type == kLinkAtmTrace);
    const uint32_t* words = digest.transport_word(3);
#pragma omp simd
    for (size_t i = 0; i < digest.padded_count(); ++i) {
      const auto header = static_cast<int32_t>(words[i] >> 2 & 60);
      const int32_t start = digest.places.transport[i] + header;
      const int32_t ip_end = digest.places.network[i] + digest.places.ip_lengths[i];
      const uint32_t size = std::max(static_cast<uint32_t>(digest.lengths[i]), uint32_t{digest.caplens[i]});
      const uint32_t frame_size = size | unbounded;
      const auto through_ip = static_cast<uint32_t>(ip_end - digest.starts[i]);
      const int32_t end = digest.starts[i] + static_cast<int32_t>(through_ip < frame_size ? through_ip : frame_size);
      const bool present = ((digest.places.kinds[i] & (kHasTcp | kIsFragment)) == kHasTcp) & (header >= 20) &
                           (digest.places.transport[i] + 12 < digest.places.end[i]) & (start <= ip_end);
      cells[i] = (end - start) & mask_if(present & (end > start));
      nulls[i] = !present;
    }
  });
}

DigestForm digest_link_header(std::function<bool(uint32_t link_type)> has_it, uint32_t offset) {
  const auto field = vector_field<uint64_t>([offset](const Digest& digest, uint64_t* cells, uint8_t* nulls) {
    const uint32_t skipped = offset;
    const auto base = reinterpret_cast<intptr_t>(digest.base) + skipped;
#pragma omp simd
    for (size_t i = 0; i < digest.count; ++i) {
      const int32_t present = mask_if(digest.caplens[i] > skipped);
      cells[2 * i] = (base + digest.starts[i]) & int64_t{present};
      cells[2 * i + 1] = (digest.caplens[i] - skipped) & present;
      nulls[i] = !present;
    }
  });
  field->reads_frames_of = std::move(has_it);
  return field;
}

DigestForm digest_header(uint8_t layer_flag) {
  return header_field(
      layer_flag & kHasIp ? &HeaderPlaces::network : &HeaderPlaces::transport,
      [layer_flag](const Digest& digest, size_t i) { return (digest.places.kinds[i] & layer_flag) != 0; });
}

DigestForm digest_transport_header() {
  return header_field(&HeaderPlaces::transport, [](const Digest& digest, size_t i) {
    return (digest.places.transport[i] != digest.starts[i]) & (digest.places.transport[i] < digest.places.end[i]);
  });
}

DigestForm digest_header_bits(uint8_t layer_flags, size_t bit_offset, size_t bit_width, bool as_bool) {
  const HeaderBits bits(layer_flags, bit_offset, bit_width);
  return as_bool ? bits.form<uint8_t>() : bits.form<int64_t>();
}

}  // namespace tq
