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

// For people only.
std::unique_ptr<ResultWriter> make_verbatim_writer(ByteWriter& out);
std::unique_ptr<ResultWriter> make_findings_writer(const Presentation& presentation, ByteWriter& out);
std::unique_ptr<ResultWriter> make_follow_writer(const Presentation& presentation, ByteWriter& out);
bool can_fit(const Presentation& presentation);
std::unique_ptr<ResultWriter> make_fitted_writer(const Presentation& presentation, ByteWriter& out);

}  // namespace tq
