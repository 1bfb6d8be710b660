#include "bench/harness/chart.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"

namespace drover::bench {
namespace {

constexpr double kWidth = 820;
constexpr std::array kColours = {"#0b62a4", "#1b9e77", "#d95f02", "#7570b3",
                                 "#a6761d", "#e7298a", "#17becf", "#666666"};
constexpr const char* kInk = "#222222";
constexpr const char* kGrid = "#dddddd";
constexpr const char* kLost = "#c0392b";

class Canvas {
 public:
  void Line(double x1, double y1, double x2, double y2, const char* colour,
            double width = 1) {
    absl::StrAppendFormat(
        &body_,
        R"(<path d="M%.1f %.1fL%.1f %.1f" stroke="%s" stroke-width="%g"/>)", x1,
        y1, x2, y2, colour, width);
  }

  void Dot(double x, double y, const char* colour) {
    absl::StrAppendFormat(&body_,
                          R"(<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>)",
                          x, y, colour);
  }

  void Text(double x, double y, absl::string_view text,
            const char* anchor = "start", const char* colour = kInk) {
    absl::StrAppendFormat(&body_,
                          "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" "
                          "fill=\"%s\">%s</text>\n",
                          x, y + 4, anchor, colour, Escaped(text));
  }

  std::string Svg(double height) const {
    return absl::StrFormat(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %g %g" font-family="sans-serif" )"
        R"(font-size="12"><rect width="100%%" height="100%%" fill="white"/>%s</svg>)"
        "\n",
        kWidth, height, body_);
  }

 private:
  std::string body_;
};

}  // namespace

std::string RangeChart(const std::vector<Mark>& marks, absl::string_view unit) {
  constexpr double kLeft = 310;
  constexpr double kRight = kWidth - 80;
  constexpr double kTop = 30;
  constexpr double kStep = 18;
  const bool ratios = unit == "x";
  double least = ratios || marks.empty() ? 0.9 : marks[0].value.least;
  double most = 1.1 * least;
  for (const Mark& mark : marks) {
    least = std::min(least, mark.value.least);
    most = std::max(most, mark.value.most);
  }
  least /= 1.2;
  const auto x = [&](double value) {
    return kLeft +
           (kRight - kLeft) * std::log(value / least) / std::log(most / least);
  };
  const double bottom = kTop + kStep * static_cast<double>(marks.size());

  Canvas canvas;
  for (int power = -3; power < 7; ++power) {
    for (const double digit : {1, 3}) {
      const double tick = digit * std::pow(10, power);
      if (tick < least || tick > most || (digit > 1 && most > 5'000 * least)) {
        continue;
      }
      canvas.Line(x(tick), kTop - 8, x(tick), bottom,
                  ratios && tick == 1 ? kInk : kGrid);
      canvas.Text(x(tick), 12, absl::StrCat(tick, ratios ? "" : " ", unit),
                  "middle");
    }
  }
  for (size_t i = 0; i < marks.size(); ++i) {
    const auto& [group, label, value, ours] = marks[i];
    const double y = kTop + kStep * (static_cast<double>(i) + 0.5);
    if (i == 0 || group != marks[i - 1].group) {
      canvas.Line(0, y - kStep / 2, kWidth, y - kStep / 2, kGrid);
      canvas.Text(4, y, group);
    }
    const char* const colour = ratios && value.median < 0.95 ? kLost
                               : ours                        ? kColours.front()
                                                             : kColours.back();
    canvas.Text(kLeft - 8, y, label, "end", colour);
    canvas.Line(x(value.least), y, x(value.most), y, colour, 2);
    canvas.Dot(x(value.median), y, colour);
    canvas.Text(kWidth - 4, y,
                absl::StrCat(Rounded(value.median), ratios ? "" : " ", unit),
                "end", colour);
  }
  return canvas.Svg(bottom + 8);
}

std::string LineChart(const std::vector<std::string>& steps,
                      const std::vector<Series>& lines) {
  constexpr double kLeft = 60;
  constexpr double kRight = kWidth - 170;
  constexpr double kTop = 15;
  constexpr double kBottom = 290;
  double most = 0;
  for (const Series& line : lines) {
    most = std::max(most, std::ranges::max(line.values));
  }
  const auto x = [&](size_t step) {
    return kLeft + (kRight - kLeft) * (static_cast<double>(step) + 0.5) /
                       static_cast<double>(steps.size());
  };
  const auto y = [&](double value) {
    return kBottom - (kBottom - kTop) * value / most;
  };

  Canvas canvas;
  for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
    canvas.Line(kLeft, y(share * most), kRight, y(share * most), kGrid);
    canvas.Text(kLeft - 8, y(share * most), Rounded(share * most), "end");
  }
  for (size_t step = 0; step < steps.size(); ++step) {
    canvas.Text(x(step), kBottom + 14, steps[step], "middle");
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    const char* const colour = kColours[i % kColours.size()];
    const std::vector<double>& values = lines[i].values;
    canvas.Text(kRight + 16, kTop + 18 * static_cast<double>(i), lines[i].name,
                "start", colour);
    for (size_t step = 0; step < values.size(); ++step) {
      canvas.Dot(x(step), y(values[step]), colour);
      if (step > 0) {
        canvas.Line(x(step - 1), y(values[step - 1]), x(step), y(values[step]),
                    colour, 2);
      }
    }
  }
  return canvas.Svg(kBottom + 28);
}

std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

}  // namespace drover::bench
