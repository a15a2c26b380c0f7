// X.509 certificates (RFC 5280), read by OpenSSL. That takes a thousand times as long as a packet does, and servers
// send the same ones again and again, so what is read is kept by the certificate's hash.
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <map>
#include <mutex>

#include "base/crypto.h"
#include "protocols/declare.h"
#include "types/text.h"
#include "types/time_zone.h"

#define TQ_X509(name) TQ_SYMBOL(libcrypto(), name)

namespace tq {
namespace {

// A part that cannot be read is missing.
struct Certificate {
  std::optional<std::string> subject, issuer, common_name, serial, key_type, signature_algorithm, sha256;
  std::optional<int64_t> not_before, not_after, key_bits;
  std::optional<bool> is_self_signed, is_authority;
  std::vector<std::string> dns_names;
  std::vector<std::string> names;  // and addresses
};

std::string text_of(const ASN1_STRING* value) {
  return std::string(Bytes{value->data, static_cast<size_t>(value->length)}.text());
}

// As RFC 4514 writes it.
std::optional<std::string> text_of(const X509_NAME* name) {
  const std::unique_ptr<BIO, int (*)(BIO*)> memory(TQ_X509(BIO_new)(TQ_X509(BIO_s_mem)()), TQ_X509(BIO_free));
  if (!memory || TQ_X509(X509_NAME_print_ex)(memory.get(), name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) < 0)
    return std::nullopt;
  char* text = nullptr;
  const long size = TQ_X509(BIO_ctrl)(memory.get(), BIO_CTRL_INFO, 0, static_cast<void*>(&text));
  return size > 0 ? std::string(text, size) : std::string();
}

std::optional<std::string> common_name_of(const X509_NAME* name) {
  const int index = TQ_X509(X509_NAME_get_index_by_NID)(name, NID_commonName, -1);
  if (index < 0) return std::nullopt;
  uint8_t* utf8 = nullptr;
  const int size =
      TQ_X509(ASN1_STRING_to_UTF8)(&utf8, TQ_X509(X509_NAME_ENTRY_get_data)(TQ_X509(X509_NAME_get_entry)(name, index)));
  if (size < 0) return std::nullopt;
  std::string text(Bytes{utf8, static_cast<size_t>(size)}.text());
  TQ_X509(CRYPTO_free)(utf8, "", 0);
  return text;
}

// Many certificates last until 9999, which is later than a time can be. They get the last whole second that can.
std::optional<int64_t> time_of(const ASN1_TIME* time) {
  tm parts{};
  if (!time || !TQ_X509(ASN1_TIME_to_tm)(time, &parts)) return std::nullopt;
  return std::clamp<int64_t>(timegm(&parts), INT64_MIN / kSecond, INT64_MAX / kSecond) * kSecond;
}

// The bytes of the integer as they were sent.
std::optional<std::string> serial_of(const ASN1_INTEGER* number) {
  std::string der(std::max(0, TQ_X509(i2d_ASN1_INTEGER)(number, nullptr)), 0);
  auto* next = reinterpret_cast<uint8_t*>(der.data());
  if (der.size() < 3 || der.size() > 129 || TQ_X509(i2d_ASN1_INTEGER)(number, &next) <= 0) return std::nullopt;
  return der.substr(2);
}

void read_alternative_names(const X509* x509, Certificate& certificate) {
  const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> all(
      static_cast<GENERAL_NAMES*>(TQ_X509(X509_get_ext_d2i)(x509, NID_subject_alt_name, nullptr, nullptr)),
      TQ_X509(GENERAL_NAMES_free));
  const auto* stack = reinterpret_cast<const OPENSSL_STACK*>(all.get());
  for (int i = 0; stack && i < TQ_X509(OPENSSL_sk_num)(stack); ++i) {
    const auto& name = *static_cast<const GENERAL_NAME*>(TQ_X509(OPENSSL_sk_value)(stack, i));
    if (name.type == GEN_DNS) certificate.names.push_back(certificate.dns_names.emplace_back(text_of(name.d.dNSName)));
    const ASN1_STRING* address = name.type == GEN_IPADD ? name.d.iPAddress : nullptr;
    if (!address || (address->length != 4 && address->length != 16)) continue;
    certificate.names.push_back(
        to_text(Value::of(kAddr, address->length == 4 ? Addr::v4(load_be32(address->data)) : Addr::v6(address->data))));
  }
}

Certificate read_certificate(Bytes der, const std::string& hash) {
  Certificate certificate{.sha256 = fmt::format("{:02x}", fmt::join(std::span(Bytes::of(hash).data, hash.size()), ""))};
  const std::unique_ptr<X509, void (*)(X509*)> owner(TQ_X509(d2i_X509)(nullptr, &der.data, static_cast<long>(der.size)),
                                                     TQ_X509(X509_free));
  if (X509* x509 = owner.get()) {
    const X509_NAME* subject = TQ_X509(X509_get_subject_name)(x509);
    const X509_NAME* issuer = TQ_X509(X509_get_issuer_name)(x509);
    certificate.subject = text_of(subject);
    certificate.issuer = text_of(issuer);
    certificate.common_name = common_name_of(subject);
    certificate.serial = serial_of(TQ_X509(X509_get0_serialNumber)(x509));
    certificate.not_before = time_of(TQ_X509(X509_get0_notBefore)(x509));
    certificate.not_after = time_of(TQ_X509(X509_get0_notAfter)(x509));
    if (const EVP_PKEY* key = TQ_X509(X509_get0_pubkey)(x509)) {
      if (const char* type = TQ_X509(EVP_PKEY_get0_type_name)(key)) certificate.key_type = type;
      certificate.key_bits = TQ_X509(EVP_PKEY_get_bits)(key);
    }
    const int signature = TQ_X509(X509_get_signature_nid)(x509);
    if (signature != NID_undef) certificate.signature_algorithm = TQ_X509(OBJ_nid2ln)(signature);
    // By its names and key identifiers. The signature is not checked, since that fails for old hashes.
    const uint32_t flags = TQ_X509(X509_get_extension_flags)(x509);
    certificate.is_self_signed =
        flags & EXFLAG_INVALID ? TQ_X509(X509_NAME_cmp)(subject, issuer) == 0 : (flags & EXFLAG_SS) != 0;
    certificate.is_authority = (flags & EXFLAG_CA) != 0;
    read_alternative_names(x509, certificate);
  }
  TQ_X509(ERR_clear_error)();
  return certificate;
}

size_t text_size(const Certificate& certificate) {
  size_t size = 0;
  for (const auto* text : {&certificate.subject, &certificate.issuer, &certificate.common_name})
    size += *text ? (*text)->size() : 0;
  for (const std::string& name : certificate.names) size += 2 * name.size();
  return size;
}

// Holds the certificates that were used most lately, in two generations of a bounded size.
class CertificateCache {
 public:
  std::shared_ptr<const Certificate> read(Bytes der) {
    constexpr size_t kBytesInGeneration = 1 << 20;
    const std::string hash = hash_of(HashKind::Sha256, der);
    std::unique_lock lock(mutex_);
    if (const auto found = newer_.find(hash); found != newer_.end()) return found->second;
    std::shared_ptr<const Certificate> certificate = older_.contains(hash) ? older_[hash] : nullptr;
    lock.unlock();
    if (!certificate) certificate = std::make_shared<Certificate>(read_certificate(der, hash));
    lock.lock();
    bytes_ += 1024 + certificate->names.size() * 128 + text_size(*certificate);
    if (bytes_ > kBytesInGeneration) {
      older_ = std::exchange(newer_, {});
      bytes_ = 0;
    }
    return newer_[hash] = certificate;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Certificate>> newer_;
  std::map<std::string, std::shared_ptr<const Certificate>> older_;
  size_t bytes_ = 0;
};

std::shared_ptr<const Certificate> cached_certificate(Bytes der) {
  static CertificateCache cache;
  return cache.read(der);
}

// Registers `name(certificates)`: a list with one part of each.
template <class T>
bool define_certificate_part(const char* name, Type type, std::optional<T> Certificate::*part) {
  using Cell = std::conditional_t<std::is_same_v<T, std::string>, Bytes, T>;
  const auto read = [part](const Call& call, List chain) {
    ListBuilder<Cell> list(call.arena);
    for (const Bytes der : chain.as<Bytes>()) {
      const std::optional<T> value = (*cached_certificate(der)).*part;
      if (!value) {
        list.add_null();
      } else if constexpr (std::is_same_v<T, std::string>) {
        list.add(call.arena.copy(*value));
      } else {
        list.add(*value);
      }
    }
    return list.finish();
  };
  return define(name, "", {list_of(kBytes)}, list_of(type), read, {.cost = 3000});
}

// Registers `name(certificates)`: the names of them all.
bool define_certificate_names(const char* name, std::vector<std::string> Certificate::*part) {
  const auto read = [part](const Call& call, List chain) {
    ListBuilder<Bytes> list(call.arena);
    for (const Bytes der : chain.as<Bytes>()) {
      const std::shared_ptr<const Certificate> certificate = cached_certificate(der);
      for (const std::string& each : (*certificate).*part) list.add(call.arena.copy(each));
    }
    return list.finish();
  };
  return define(name, "", {list_of(kBytes)}, list_of(kString), read, {.cost = 3000});
}

// By RFC 9525: a wildcard stands for one whole label, the first.
bool name_fits(std::string_view pattern, std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  if (pattern.starts_with("*.") && name.find('.') != name.npos && !name.starts_with('.')) {
    pattern.remove_prefix(1);
    name.remove_prefix(name.find('.'));
  }
  return std::ranges::equal(pattern, name, [](char a, char b) {
    return std::tolower(static_cast<uint8_t>(a)) == std::tolower(static_cast<uint8_t>(b));
  });
}

std::optional<bool> certifies(Bytes der, Bytes name) {
  const std::shared_ptr<const Certificate> certificate = cached_certificate(der);
  if (!certificate->subject) return std::nullopt;
  if (certificate->names.empty()) return certificate->common_name && name_fits(*certificate->common_name, name.text());
  return std::ranges::any_of(certificate->names, [&](const std::string& each) { return name_fits(each, name.text()); });
}

const bool kCertificatesDefined[] = {
    define_certificate_part("_x509_subject", kString, &Certificate::subject),
    define_certificate_part("_x509_issuer", kString, &Certificate::issuer),
    define_certificate_part("_x509_common_name", kString, &Certificate::common_name),
    define_certificate_part("_x509_serial", kBytes, &Certificate::serial),
    define_certificate_part("_x509_not_before", kTime, &Certificate::not_before),
    define_certificate_part("_x509_not_after", kTime, &Certificate::not_after),
    define_certificate_part("_x509_key_type", kString, &Certificate::key_type),
    define_certificate_part("_x509_key_bits", kInt, &Certificate::key_bits),
    define_certificate_part("_x509_signature_algorithm", kString, &Certificate::signature_algorithm),
    define_certificate_part("_x509_self_signed", kBool, &Certificate::is_self_signed),
    define_certificate_part("_x509_authority", kBool, &Certificate::is_authority),
    define_certificate_part("_x509_sha256", kString, &Certificate::sha256),
    define_certificate_names("_x509_names", &Certificate::names),
    define_certificate_names("_x509_dns_names", &Certificate::dns_names),
    define("certifies(certificate, name)",
           "Whether a certificate is for a host: by its alternative names or, with none, its common name",
           {kBytes, kString}, kBool, [](Bytes der, Bytes name) { return certifies(der, name); }, {.cost = 3000}),
    register_yielding_protocol({"x509", R"(
type x509 at (tls.handshake.certificate ?? dtls.handshake.certificate)[0] {   # Certificates in TLS or DTLS. Each list has an element for each, the sender's own first
  certificate = tls.handshake.certificate ?? dtls.handshake.certificate   # Their bytes
  subject = _x509_subject(certificate)                       # Subjects
  common_name = _x509_common_name(certificate)               # Their common names
  issuer = _x509_issuer(certificate)                         # Issuers
  serial = _x509_serial(certificate)                         # Serial numbers
  not_before = _x509_not_before(certificate)                 # When each becomes valid
  not_after = _x509_not_after(certificate)                   # When each expires; in 2262 at the latest
  key_type = _x509_key_type(certificate)                     # Types of their keys, such as RSA or EC
  key_bits = _x509_key_bits(certificate)                     # Sizes of their keys
  signature_algorithm = _x509_signature_algorithm(certificate)   # How each is signed
  self_signed = _x509_self_signed(certificate)               # Whether each is its own issuer
  authority = _x509_authority(certificate)                   # Whether each may issue others
  sha256 = _x509_sha256(certificate)                         # SHA-256 fingerprints
  names = _x509_names(slice(certificate, 0, 1))              # The alternative names and addresses of the first
})"}),
    register_yielding_protocol({"x509af", R"(
type x509af extends x509 at this {   # Certificates, by Wireshark's name
  serialNumber = serial              # Serial numbers
})"}),
    register_yielding_protocol({"x509ce", R"(
type x509ce extends x509 at this {        # Their extensions, by Wireshark's name
  dNSName = _x509_dns_names(certificate)  # Alternative DNS names of them all
})"}),
};

}  // namespace
}  // namespace tq
