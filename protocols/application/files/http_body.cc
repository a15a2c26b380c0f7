#include "protocols/application/files/http_body.h"

#include "base/ascii.h"
#include "protocols/application/files/mime.h"
#include "protocols/application/http.h"

namespace tq {
namespace {

// Whether a Content-Range, `bytes FIRST-LAST/SIZE`, leaves nothing out.
bool is_whole_range(std::string_view range) {
  const std::optional<int64_t> last = http_number(range.substr(range.find('-') + 1), 10);
  return range.starts_with("bytes 0-") && last &&
         http_number(range.substr(range.find('/') + 1), 10).value_or(0) - 1 == last;
}

}  // namespace

HttpBody::~HttpBody() {
  if (form_) std::pmr::polymorphic_allocator<>(&heap_).delete_object(form_);
}

void HttpBody::open(Bytes head, std::optional<uint64_t> pair, ParseContext& context) {
  close(false);
  if (!context.reads_files) return;
  const auto field = [head](std::string_view name) { return http_field(head, name).value_or(Bytes{}); };
  const std::string name = file_name_in(head);
  const Bytes transfer = field("transfer-encoding");
  const bool is_response = head.text().starts_with("HTTP/");
  const bool is_partial = is_response && head.text().substr(0, 16).find(" 206") != std::string_view::npos;
  const FileStart start{.source = "HTTP",
                        .name = Bytes::of(name),
                        .encoding = transfer.text().starts_with("gzip") ? transfer.first(4) : field("content-encoding"),
                        .is_range = is_partial && !is_whole_range(field("content-range").text()),
                        .pair = pair,
                        .is_in_request = !is_response};
  if (!(file_ = context.open_file(start))) return;
  if (const auto length = transfer.empty() ? http_number(field("content-length").text(), 10) : std::nullopt)
    file_->expect(*length);
  if (!start.encoding.empty() || !lower_case(field("content-type").text()).starts_with("multipart/form-data")) return;
  form_ = std::pmr::polymorphic_allocator<>(&heap_).new_object<MimeReader>(start, heap_);
  form_->start_body(head, context);
}

void HttpBody::add(Bytes bytes, ParseContext& context) {
  if (file_) file_->add(bytes);
  if (form_) form_->add(bytes, context);
}

void HttpBody::miss(uint64_t count) {
  if (file_) file_->miss(count);
  if (form_) form_->miss(count);
}

void HttpBody::close(bool has_ended) {
  if (file_) std::exchange(file_, nullptr)->close(has_ended);
  if (!form_) return;
  form_->close(has_ended);
  std::pmr::polymorphic_allocator<>(&heap_).delete_object(std::exchange(form_, nullptr));
}

}  // namespace tq
