// The writer of each row format. make_row_writer() chooses among them.
#pragma once

#include "output/style.h"

namespace tq {

// CSV, TSV and JSON.
std::unique_ptr<ResultWriter> make_text_writer(const Presentation& presentation, ByteWriter& out);
std::unique_ptr<ResultWriter> make_zeek_writer(const Presentation& presentation, ByteWriter& out);
std::unique_ptr<ResultWriter> make_table_writer(const Presentation& presentation, ByteWriter& out);
std::unique_ptr<ResultWriter> make_chart_writer(const Presentation& presentation, ByteWriter& out);
std::unique_ptr<ResultWriter> make_html_writer(const Presentation& presentation, ByteWriter& out);
std::unique_ptr<ResultWriter> make_arrow_writer(const Presentation& presentation, ByteWriter& out);

}  // namespace tq
