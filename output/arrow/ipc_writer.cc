// Arrow's IPC stream, and its file format, which is a stream between a magic number and a footer. The metadata are
// flatbuffers; the tables, field numbers and codes here are those of Arrow's Schema.fbs, Message.fbs and File.fbs.
#include <flatbuffers/flatbuffers.h>

#include "output/arrow/batch.h"
#include "output/writers.h"

namespace tq {
namespace {

using flatbuffers::FlatBufferBuilder;
using TableOffset = flatbuffers::Offset<void>;

constexpr uint32_t kIpcContinuation = 0xffffffff;
constexpr std::string_view kIpcFileMagic = "ARROW1";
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
  // Arrow's text may stand for an address or a flow, so tq notes what it was.
  std::vector<TableOffset> notes;
  if (kind == ArrowKind::Text) {
    const auto key = builder.CreateString("tq.type");
    const auto value = builder.CreateString(type->name);
    notes.push_back(IpcTable(builder).offset(key).offset(value).end());
  }
  const auto metadata = builder.CreateVector(notes);
  return IpcTable(builder)
      .offset(name_offset)
      .scalar<uint8_t>(true)  // nullable
      .scalar(kIpcTypeCodes[static_cast<size_t>(kind)])
      .offset(type_offset)
      .offset(no_dictionary)
      .offset(children)
      .offset(notes.empty() ? decltype(metadata)() : metadata)
      .end();
}

TableOffset ipc_schema(FlatBufferBuilder& builder, const Schema& schema) {
  constexpr int16_t kLittleEndian = 0;
  std::vector<TableOffset> fields;
  for (const Field& field : schema) fields.push_back(ipc_field(builder, field.name, field.type));
  const auto list = builder.CreateVector(fields);
  return IpcTable(builder).scalar(kLittleEndian).offset(list).end();
}

// Where a message is in a file. Its metadata's size is 32 bits and their padding.
struct IpcBlock {
  size_t offset;
  size_t metadata_size;
  size_t body_size;
};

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
  IpcWriter(const Presentation& presentation, ByteWriter& out)
      : presentation_(presentation), out_(out), batch_(presentation.schema, presentation.memory) {
    if (is_file()) write_padded(kIpcFileMagic);
    FlatBufferBuilder builder;
    write_message(builder, kIpcSchemaMessage, ipc_schema(builder, presentation.schema), {});
  }

  void write(std::span<const Column> columns, Rows rows) override {
    while (!rows.empty()) {
      rows = batch_.append(columns, rows);
      if (batch_.is_full()) flush();
    }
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
    batch_ = ArrowBatch(presentation_.schema, presentation_.memory);
  }

  void finish() override {
    flush();
    out_.append_raw(kIpcContinuation);
    out_.append_raw(uint32_t{0});
    if (is_file()) write_footer();
  }

 private:
  bool is_file() const { return presentation_.style.format == Format::Feather; }

  void write_footer() {
    FlatBufferBuilder builder;
    const TableOffset schema = ipc_schema(builder, presentation_.schema);
    const auto no_dictionaries = builder.CreateVectorOfStructs(std::vector<IpcBlock>());
    const auto batches = builder.CreateVectorOfStructs(blocks_);
    builder.Finish(IpcTable(builder).scalar(kIpcVersion5).offset(schema).offset(no_dictionaries).offset(batches).end());
    out_.append({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
    out_.append_raw(builder.GetSize());
    out_.append(kIpcFileMagic);
  }

  void write_message(FlatBufferBuilder& builder, uint8_t kind, TableOffset header, const IpcBody& body) {
    builder.Finish(
        IpcTable(builder).scalar(kIpcVersion5).scalar(kind).offset(header).scalar<uint64_t>(body.size).end());
    const uint32_t prefix[] = {kIpcContinuation, static_cast<uint32_t>(round_up(builder.GetSize(), 8))};
    if (is_file() && kind == kIpcBatchMessage) blocks_.push_back({written_, sizeof prefix + prefix[1], body.size});
    write_padded({reinterpret_cast<const char*>(prefix), sizeof prefix});
    write_padded({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
    for (const std::string_view buffer : body.buffers) write_padded(buffer);
  }

  void write_padded(std::string_view bytes) {
    // A large buffer is not copied into the output's own.
    constexpr size_t kLargeBuffer = 16 << 10;
    written_ += round_up(bytes.size(), 8);
    bytes.size() >= kLargeBuffer ? out_.write_through(bytes) : out_.append(bytes);
    out_.append({"\0\0\0\0\0\0\0", -bytes.size() % 8});
  }

  const Presentation& presentation_;
  ByteWriter& out_;
  ArrowBatch batch_;
  size_t written_ = 0;
  std::vector<IpcBlock> blocks_;
};

}  // namespace

std::unique_ptr<ResultWriter> make_arrow_writer(const Presentation& presentation, ByteWriter& out) {
  return std::make_unique<IpcWriter>(presentation, out);
}

}  // namespace tq
