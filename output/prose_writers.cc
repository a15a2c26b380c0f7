// Results that are text already: the trees and dumps of packets, and findings.
#include "output/readable_text.h"
#include "output/writers.h"

namespace tq {
namespace {

// Whatever made the text has escaped what it took from packets.
class VerbatimWriter final : public ResultWriter {
 public:
  explicit VerbatimWriter(ByteWriter& out) : out_(out) {}

  void write(std::span<const Column> columns, Rows rows) override {
    for (const Row row : rows) out_.append(columns[0].as<Bytes>()[row].text());
  }

 private:
  ByteWriter& out_;
};

// A sentence is wrapped, and a command is not, so that it can be copied.
class FindingsWriter final : public ResultWriter {
 public:
  FindingsWriter(const Presentation& presentation, ByteWriter& out)
      : presentation_(presentation), out_(out), exact_(presentation.style) {}

  void write(std::span<const Column> columns, Rows rows) override {
    const size_t width = presentation_.style.width ? presentation_.style.width : SIZE_MAX;
    for (const Row row : rows) {
      has_any_ = true;
      std::string sentence = "- " + readable_cell(presentation_.schema[0], columns[0], row, exact_);
      for (size_t space = 0;
           sentence.size() > width && (space = sentence.rfind(' ', width)) != sentence.npos && space > 1;) {
        out_.append(sentence.substr(0, space) + '\n');
        sentence.replace(0, space + 1, "  ");
      }
      const std::string command = readable_cell(presentation_.schema[1], columns[1], row, exact_);
      out_.append(sentence + '\n' +
                  (command.empty() ? "" : "    " + colored(presentation_.style, "2", command) + '\n'));
    }
  }

  void finish() override {
    if (!has_any_) out_.append("Nothing stands out.\n");
  }

 private:
  bool has_any_ = false;
  const Presentation& presentation_;
  ByteWriter& out_;
  ExactText exact_;
};

}  // namespace

std::unique_ptr<ResultWriter> make_verbatim_writer(ByteWriter& out) { return std::make_unique<VerbatimWriter>(out); }

std::unique_ptr<ResultWriter> make_findings_writer(const Presentation& presentation, ByteWriter& out) {
  return std::make_unique<FindingsWriter>(presentation, out);
}

}  // namespace tq
