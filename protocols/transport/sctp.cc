// SCTP's common header (RFC 9260).
#include "protocols/declare.h"

namespace tq {
namespace {

const bool kSctpDefined[] = {
    define_flagged_header("_sctp_header", kHasSctp),
    register_protocol({"sctp", R"(
type sctp at _sctp_header(_packet) {   # Stream Control Transmission Protocol
  srcport: u16                         # Source port
  dstport: u16                         # Destination port
  verification_tag: u32                # Verification tag
  checksum: u32                        # Checksum
  port = [srcport, dstport]            # Either port
})"}),
};

}  // namespace
}  // namespace tq
