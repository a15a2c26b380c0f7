// A result as a section of a page: a picture if one can show all of it, and else a table that sorts.
#include <fmt/core.h>

#include <cmath>

#include "output/charts/html_page.h"
#include "output/charts/svg.h"
#include "output/writers.h"
#include "types/escape.h"

namespace tq {
namespace {

class HtmlWriter final : public ResultWriter {
 public:
  HtmlWriter(const Presentation& presentation, ByteWriter& out)
      : presentation_(presentation), out_(out), plot_(presentation, kMostRows) {}

  void write(std::span<const Column> columns, Rows rows) override { plot_.add(columns, rows); }

  void finish() override {
    const Style& style = presentation_.style;
    if (presentation_.starts_page) out_.append(html_page_start(style.title));
    const std::vector<Chart> charts = plot_.charts_show_all() ? plot_.charts(5, 4) : std::vector<Chart>();
    const bool has_bars = plot_.bars_show_all() && plot_.row_count() > 1 && plot_.row_count() <= kMostBars &&
                          plot_.row_count() == plot_.rows().size();
    const bool is_narrow =
        (has_bars && charts.empty()) || plot_.row_count() == 0 ||
        (plot_.row_count() == 1 && presentation_.schema.size() < 3 && !is_findings(presentation_.schema));
    out_.append(
        fmt::format("<section{}>\n<h2>{}</h2>\n", is_narrow ? "" : " class=\"wide\"", name_of(presentation_.name)));
    if (plot_.row_count() == 0) {
      out_.append(is_findings(presentation_.schema) ? "<p>Nothing stands out.</p>\n" : "<p>No rows.</p>\n");
    } else if (is_findings(presentation_.schema)) {
      write_findings();
    } else if (!charts.empty()) {
      for (const Chart& chart : charts) out_.append(draw_in_svg(chart, plot_));
    } else if (has_bars) {
      draw_bars(plot_.bar_column().value_or(0));
    } else {
      plot_.row_count() == 1 && presentation_.schema.size() <= kMostTiles ? write_tiles() : write_table();
    }
    if (!presentation_.note.empty()) out_.append(fmt::format("<p>{}</p>\n", presentation_.note));
    out_.append("</section>\n");
    if (presentation_.ends_page) out_.append(html_page_end(style.closing_report()));
  }

 private:
  static constexpr size_t kMostRows = 2000;
  static constexpr size_t kMostBars = 50;
  static constexpr size_t kMostTiles = 8;

  static std::string name_of(const std::string& name) { return html_escaped(escaped(name)); }

  void write_findings() {
    out_.append("<ul class=\"findings\">\n");
    for (const Plot::Cells& row : plot_.rows())
      out_.append(fmt::format("<li>{}<code>{}</code></li>\n", html_escaped(row[0].text), html_escaped(row[1].text)));
    out_.append("</ul>\n");
  }

  void write_tiles() {
    out_.append("<dl>\n");
    for (size_t i = 0; i < presentation_.schema.size(); ++i) {
      out_.append(fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", name_of(presentation_.schema[i].name),
                              html_escaped(plot_.rows()[0][i].text)));
    }
    out_.append("</dl>\n");
  }

  void draw_bars(size_t column) {
    std::vector<double> amounts;
    for (const Plot::Cells& row : plot_.rows()) amounts.push_back(row[column].amount);
    const auto [low, high] = range_with_zero(amounts);
    out_.append(fmt::format("<figure><figcaption>{}</figcaption><div class=\"bars\">\n",
                            name_of(presentation_.schema[column].name)));
    for (const Plot::Cells& row : plot_.rows()) {
      const double share = std::isfinite(row[column].amount) ? (row[column].amount - low) / (high - low) : 0;
      out_.append(fmt::format(R"(<span>{0}</span><div title="{0}: {3}" style="width:{1:.2f}%"></div>)"
                              "<span class=\"n\">{2}</span>\n",
                              html_escaped(plot_.label_of(row)), share * 100, html_escaped(row[column].text),
                              presentation_.schema[column].type->is_integer() && std::abs(row[column].amount) < 1e15
                                  ? readable_count(std::llround(row[column].amount))
                                  : html_escaped(row[column].text)));
    }
    out_.append("</div></figure>\n");
  }

  void write_table() {
    const auto alignment = [this](size_t i) { return is_amount(presentation_.schema[i]) ? " class=\"n\"" : ""; };
    out_.append("<div class=\"rows\"><table>\n<thead><tr>");
    for (size_t i = 0; i < presentation_.schema.size(); ++i) {
      out_.append(fmt::format("<th{}><button>{}</button></th>", alignment(i), name_of(presentation_.schema[i].name)));
    }
    out_.append("</tr></thead>\n<tbody>\n");
    for (const Plot::Cells& row : plot_.rows()) {
      out_.append("<tr>");
      for (size_t i = 0; i < row.size(); ++i) {
        const std::string order = std::isfinite(row[i].amount) ? fmt::format(" data-v=\"{}\"", row[i].amount) : "";
        out_.append(fmt::format("<td{}{}>{}</td>", alignment(i), order, html_escaped(row[i].text)));
      }
      out_.append("</tr>\n");
    }
    out_.append("</tbody></table></div>\n");
    if (plot_.row_count() > plot_.rows().size()) {
      out_.append(fmt::format("<p>The first {} of {} rows. <code>--format csv</code> gives them all.</p>\n",
                              readable_count(plot_.rows().size()), readable_count(plot_.row_count())));
    }
  }

  const Presentation& presentation_;
  ByteWriter& out_;
  Plot plot_;
};

}  // namespace

std::unique_ptr<ResultWriter> make_html_writer(const Presentation& presentation, ByteWriter& out) {
  return std::make_unique<HtmlWriter>(presentation, out);
}

}  // namespace tq
