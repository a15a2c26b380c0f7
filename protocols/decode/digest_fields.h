// The fields that can be computed from a digest, for all the rows of a batch at once. Each gives what its kernel for
// single packets gives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace tq {

struct DigestField;
using DigestForm = std::shared_ptr<const DigestField>;

DigestForm digest_time();
DigestForm digest_length();
DigestForm digest_has_layers(uint8_t layer_flags);
DigestForm digest_proto();
// `side` is 0 for the source and 1 for the destination.
DigestForm digest_address(size_t side);
DigestForm digest_flow();
DigestForm digest_ip_length();
DigestForm digest_payload_length();
DigestForm digest_tcp_length();
// The bytes of each frame from `offset` on, for the link types whose frames have a header there.
DigestForm digest_link_header(std::function<bool(uint32_t link_type)> has_it, uint32_t offset = 0);
// The bytes from the header that one of Layers::flags stands for.
DigestForm digest_header(uint8_t layer_flag);
// The bytes from the header that `proto` names.
DigestForm digest_transport_header();
// A big-endian field of such a header, which spans at most four bytes. As a bool, it is true if any bit is set.
DigestForm digest_header_bits(uint8_t layer_flags, size_t bit_offset, size_t bit_width, bool as_bool);

}  // namespace tq
