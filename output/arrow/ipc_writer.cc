// Arrow's IPC streaming format. Its metadata are flatbuffers; the tables, field numbers and codes here are those of
// Arrow's Schema.fbs and Message.fbs.
#include <flatbuffers/flatbuffers.h>

#include "output/arrow/batch.h"
#include "output/writers.h"

namespace tq {
namespace {

using flatbuffers::FlatBufferBuilder;
using TableOffset = flatbuffers::Offset<void>;

constexpr uint32_t kIpcContinuation = 0xffffffff;
constexpr int16_t kIpcVersion5 = 4;
constexpr uint8_t kIpcSchemaMessage = 1;
constexpr uint8_t kIpcBatchMessage = 3;
constexpr int16_t kIpcNanosecond = 3;
constexpr int16_t kIpcDoublePrecision = 2;
// The Type union's code for each ArrowKind.
constexpr uint8_t kIpcTypeCodes[] = {6, 2, 2, 3, 10, 18, 5, 4, 12};

// Arrow's FieldNode (length, nulls) and Buffer (offset, length).
struct IpcPair {
  size_t first;
  size_t second;
};

// A table whose fields are added in the order of their numbers.
class IpcTable {
 public:
  explicit IpcTable(FlatBufferBuilder& builder) : builder_(builder), start_(builder.StartTable()) {}

  template <class T>
  IpcTable& scalar(T value) {
    builder_.AddElement<T>(next_field(), value);
    return *this;
  }
  template <class T>
  IpcTable& offset(flatbuffers::Offset<T> value) {
    builder_.AddOffset(next_field(), value);
    return *this;
  }
  TableOffset end() { return builder_.EndTable(start_); }

 private:
  flatbuffers::voffset_t next_field() { return flatbuffers::FieldIndexToOffset(field_++); }

  FlatBufferBuilder& builder_;
  flatbuffers::uoffset_t start_;
  flatbuffers::voffset_t field_ = 0;
};

TableOffset ipc_type(FlatBufferBuilder& builder, ArrowKind kind) {
  const auto zone = kind == ArrowKind::Timestamp ? builder.CreateString("UTC") : 0;
  IpcTable table(builder);
  if (kind == ArrowKind::Int || kind == ArrowKind::UInt) table.scalar(64).scalar<uint8_t>(kind == ArrowKind::Int);
  if (kind == ArrowKind::Float) table.scalar(kIpcDoublePrecision);
  if (kind == ArrowKind::Timestamp || kind == ArrowKind::Duration) table.scalar(kIpcNanosecond).offset(zone);
  return table.end();
}

TableOffset ipc_field(FlatBufferBuilder& builder, const std::string& name, Type type) {
  std::vector<TableOffset> elements;
  if (type->element) elements.push_back(ipc_field(builder, "item", type->element));
  const auto children = builder.CreateVector(elements);
  const auto name_offset = builder.CreateString(name);
  const ArrowKind kind = arrow_kind_of(type);
  const TableOffset type_offset = ipc_type(builder, kind);
  const TableOffset no_dictionary;
  return IpcTable(builder)
      .offset(name_offset)
      .scalar<uint8_t>(true)  // nullable
      .scalar(kIpcTypeCodes[static_cast<size_t>(kind)])
      .offset(type_offset)
      .offset(no_dictionary)
      .offset(children)
      .end();
}

struct IpcBody {
  std::vector<IpcPair> nodes;
  std::vector<IpcPair> places;
  std::vector<std::string_view> buffers;
  size_t size = 0;

  void add(const std::vector<ArrowColumn>& columns) {
    for (const ArrowColumn& column : columns) {
      nodes.push_back({column.length(), column.null_count()});
      for (const std::string_view buffer : column.buffers()) {
        places.push_back({size, buffer.size()});
        buffers.push_back(buffer);
        size += round_up(buffer.size(), 8);
      }
      add(column.children());
    }
  }
};

class IpcWriter final : public ResultWriter {
 public:
  IpcWriter(const Schema& schema, ByteWriter& out) : schema_(schema), out_(out), batch_(schema) {
    FlatBufferBuilder builder;
    std::vector<TableOffset> fields;
    for (const Field& field : schema) fields.push_back(ipc_field(builder, field.name, field.type));
    const auto list = builder.CreateVector(fields);
    constexpr int16_t kLittleEndian = 0;
    write_message(builder, kIpcSchemaMessage, IpcTable(builder).scalar(kLittleEndian).offset(list).end(), {});
  }

  void write(std::span<const Column> columns, Rows rows) override {
    batch_.append(columns, rows);
    if (batch_.is_full()) flush();
  }

  void flush() override {
    if (batch_.length() == 0) return;
    IpcBody body;
    body.add(batch_.columns());
    FlatBufferBuilder builder;
    const auto nodes = builder.CreateVectorOfStructs(body.nodes);
    const auto places = builder.CreateVectorOfStructs(body.places);
    const TableOffset header = IpcTable(builder).scalar<uint64_t>(batch_.length()).offset(nodes).offset(places).end();
    write_message(builder, kIpcBatchMessage, header, body);
    batch_ = ArrowBatch(schema_);
  }

  void finish() override {
    flush();
    out_.append_raw(kIpcContinuation);
    out_.append_raw(uint32_t{0});
  }

 private:
  void write_message(FlatBufferBuilder& builder, uint8_t kind, TableOffset header, const IpcBody& body) {
    builder.Finish(
        IpcTable(builder).scalar(kIpcVersion5).scalar(kind).offset(header).scalar<uint64_t>(body.size).end());
    out_.append_raw(kIpcContinuation);
    out_.append_raw(static_cast<uint32_t>(round_up(builder.GetSize(), 8)));
    write_padded({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
    for (const std::string_view buffer : body.buffers) write_padded(buffer);
  }

  void write_padded(std::string_view bytes) {
    out_.append(bytes);
    out_.append({"\0\0\0\0\0\0\0", -bytes.size() % 8});
  }

  const Schema& schema_;
  ByteWriter& out_;
  ArrowBatch batch_;
};

}  // namespace

std::unique_ptr<ResultWriter> make_arrow_writer(const Presentation& presentation, ByteWriter& out) {
  return std::make_unique<IpcWriter>(presentation.schema, out);
}

}  // namespace tq
