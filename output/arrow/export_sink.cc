#include "output/arrow/export_sink.h"

#include "output/arrow/batch.h"

namespace tq {
namespace {

// For each ArrowKind.
constexpr const char* kExportFormats[] = {"b", "l", "L", "g", "tsn:UTC", "tDn", "u", "z", "+l"};

// What an exported schema or array owns. A receiver may move a child out and keep it longer than its parent.
template <class Node>
struct Exported {
  std::string name;
  std::shared_ptr<const ArrowBatch> batch;
  std::vector<const void*> buffers;
  std::vector<Node> children;
  std::vector<Node*> child_pointers;

  // Makes `node` its owner.
  Node attach_to(Node node) {
    for (Node& child : children) child_pointers.push_back(&child);
    node.n_children = static_cast<int64_t>(children.size());
    node.children = child_pointers.data();
    node.private_data = this;
    node.release = [](Node* released) {
      const std::unique_ptr<Exported> self(static_cast<Exported*>(released->private_data));
      for (Node& child : self->children) {
        if (child.release) child.release(&child);
      }
      released->release = nullptr;
    };
    return node;
  }
};

ArrowSchema export_schema(const std::string& name, const char* format, const Schema& children) {
  auto* owned = new Exported<ArrowSchema>{.name = name};
  for (const Field& field : children) {
    const char* field_format = kExportFormats[static_cast<size_t>(arrow_kind_of(field.type))];
    const Schema elements = field.type->element ? Schema{{"item", field.type->element}} : Schema{};
    owned->children.push_back(export_schema(field.name, field_format, elements));
  }
  return owned->attach_to({.format = format, .name = owned->name.c_str(), .flags = ARROW_FLAG_NULLABLE});
}

// With no column, the batch itself.
ArrowArray export_array(const std::shared_ptr<const ArrowBatch>& batch, const ArrowColumn* column) {
  auto* owned = new Exported<ArrowArray>{.batch = batch};
  for (const std::string_view buffer : column ? column->buffers() : std::vector<std::string_view>(1)) {
    owned->buffers.push_back(buffer.data());
  }
  for (const ArrowColumn& child : column ? column->children() : batch->columns()) {
    owned->children.push_back(export_array(batch, &child));
  }
  return owned->attach_to({.length = static_cast<int64_t>(column ? column->length() : batch->length()),
                           .null_count = static_cast<int64_t>(column ? column->null_count() : 0),
                           .n_buffers = static_cast<int64_t>(owned->buffers.size()),
                           .buffers = owned->buffers.data()});
}

class ExportSink final : public SinkDestination {
 public:
  ExportSink(Schema schema, size_t memory, BatchReceiver receive)
      : schema_(std::move(schema)), memory_(memory), receive_(std::move(receive)), batch_(schema_, memory) {}

  void write(std::span<const Column> columns, Rows rows) override {
    while (!rows.empty()) {
      rows = batch_.append(columns, rows);
      if (batch_.is_full()) send();
    }
  }
  void flush() override {
    if (batch_.length() > 0) send();
  }
  void complete() override {
    if (batch_.length() > 0 || !has_sent_) send();
  }
  void commit() override {}

 private:
  void send() {
    has_sent_ = true;
    const auto batch = std::make_shared<const ArrowBatch>(std::exchange(batch_, ArrowBatch(schema_, memory_)));
    receive_(export_schema("", "+s", schema_), export_array(batch, nullptr));
  }

  Schema schema_;
  size_t memory_;
  BatchReceiver receive_;
  ArrowBatch batch_;
  bool has_sent_ = false;
};

}  // namespace

std::unique_ptr<SinkDestination> open_export_sink(Schema schema, size_t memory, BatchReceiver receive) {
  return std::make_unique<ExportSink>(std::move(schema), memory, std::move(receive));
}

}  // namespace tq
