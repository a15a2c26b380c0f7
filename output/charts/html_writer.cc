// A result as a section of a page: a chart, and a table that sorts.
#include <fmt/core.h>

#include <cmath>

#include "output/charts/html_page.h"
#include "output/charts/plot.h"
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
    out_.append(fmt::format("<section>\n<h2>{}</h2>\n<div class=\"charts\">\n", name_of(presentation_.name)));
    const std::vector<const Series*> all = plot_.series();
    for (const Series* series : all) draw_series(*series);
    if (const auto column = plot_.bar_column(); column && all.empty()) draw_bars(*column);
    out_.append("</div>\n");
    write_table();
    out_.append("</section>\n");
    if (presentation_.ends_page) out_.append(html_page_end(style.closing_report()));
  }

 private:
  static constexpr size_t kMostRows = 2000;
  static constexpr size_t kMostBars = 20;
  static constexpr size_t kMostSamples = 400;

  static std::string name_of(const std::string& name) { return html_escaped(escaped(name)); }

  void draw_series(const Series& series) {
    const std::vector<double> samples = plot_.samples(series, kMostSamples);
    const auto [low, high] = range_with_zero(samples);
    out_.append(fmt::format(
        "<figure><figcaption><b>{}</b> {} up to {}</figcaption>\n"
        "<svg role=\"img\" viewBox=\"0 0 {} 100\" preserveAspectRatio=\"none\">",
        html_escaped(series.name), plot_.has_labelled_series() ? name_of(series.field->name) : "",
        readable_amount(*series.field,
                        *std::ranges::max_element(samples, {}, [](double v) { return std::fmax(v, -INFINITY); })),
        samples.size()));
    for (size_t i = 0; i < samples.size(); ++i) {
      if (std::isnan(samples[i])) continue;
      const double height = std::abs(samples[i]) / (high - low) * 100;
      out_.append(fmt::format(R"(<rect x="{}" y="{:.2f}" width="{}" height="{:.2f}"><title>{}</title></rect>)", i,
                              (high - std::max(samples[i], 0.0)) / (high - low) * 100, samples.size() > 100 ? 1 : 0.9,
                              height, readable_amount(*series.field, samples[i])));
    }
    out_.append(fmt::format("</svg>\n<div class=\"axis\"><span>{}</span><span>{}</span></div></figure>\n",
                            plot_.first_time(), plot_.last_time()));
  }

  void draw_bars(size_t column) {
    const auto rows = std::span(plot_.rows()).first(std::min(plot_.rows().size(), kMostBars));
    std::vector<double> amounts;
    for (const Plot::Cells& row : rows) amounts.push_back(row[column].amount);
    const auto [low, high] = range_with_zero(amounts);
    out_.append(fmt::format("<figure><figcaption><b>{}</b>{}</figcaption><div class=\"bars\">\n",
                            name_of(presentation_.schema[column].name),
                            rows.size() < plot_.row_count() ? fmt::format(" in the first {} rows", rows.size()) : ""));
    for (const Plot::Cells& row : rows) {
      const double share = std::isfinite(row[column].amount) ? (row[column].amount - low) / (high - low) : 0;
      out_.append(fmt::format("<span>{}</span><div style=\"width:{:.2f}%\"></div><span class=\"n\">{}</span>\n",
                              html_escaped(plot_.label_of(row)), share * 100, html_escaped(row[column].text)));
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
    if (plot_.row_count() == 0) out_.append("<p>No rows.</p>\n");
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
