#include "cli/terminal/table.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace drover::cli {
namespace {

constexpr std::size_t gap = 2;

} // namespace

std::string cell(const Json& value) {
    auto text =
        value.is_null() ? "-" : printable(value.is_string() ? value.get<std::string>() : value.dump());
    std::ranges::replace(text, '\t', ' ');
    return text;
}

std::string duration_cell(std::optional<Seconds> span) {
    return span ? format_duration(*span) : "-";
}

std::string wait_cell(std::optional<Seconds> wait, bool is_estimate) {
    return (wait && is_estimate ? "~" : "") + duration_cell(wait);
}

std::string waiting_cell(const telemetry::QueueSnapshot& queue) {
    return queue.waiting ? cell(queue.waiting) + (queue.waiting_capped ? "+" : "") : "?";
}

std::string describe_ready(const telemetry::TotalsSnapshot& totals) {
    if (!totals.waiting || (totals.waiting == 0 && totals.unknown_queues > 0))
        return "not known how many are ready";
    const bool may_be_more = totals.waiting_capped || totals.unknown_queues > 0;
    const auto ready = cell(totals.waiting) + (may_be_more ? "+ ready" : " ready");
    return totals.unknown_queues > 0
               ? ready + ", and " + count_of(totals.unknown_queues, "queue") + " unknown"
               : ready;
}

std::string clip(const std::string& text, std::size_t width) {
    if (measure_width(text).columns <= width)
        return text;
    return width == 0 ? "" : text.substr(0, measure_width(text, width - 1).bytes) + "…";
}

void remove_column(std::vector<Row>& rows, const std::string& heading) {
    const auto column = std::ranges::find(rows.at(0), heading) - rows.at(0).begin();
    for (Row& row : rows)
        row.erase(row.begin() + column);
}

std::vector<std::string> lay_out(const std::vector<Row>& rows, std::size_t width) {
    std::vector<std::size_t> widths(rows.at(0).size());
    for (const auto& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i)
            widths[i] = std::max(widths[i], measure_width(row[i]).columns);
    }
    for (auto total = std::accumulate(widths.begin(), widths.end(), gap * (widths.size() - 1));
         width > 0 && total > width && std::ranges::max(widths) > 10; --total)
        --*std::ranges::max_element(widths);
    std::vector<std::string> lines;
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i) {
            const auto text = clip(row[i], widths[i]);
            line += text + std::string(widths[i] - measure_width(text).columns + gap, ' ');
        }
        lines.push_back(clip(std::string(trim(line)), width == 0 ? SIZE_MAX : width));
    }
    return lines;
}

void print_table(const std::vector<Row>& rows, std::string_view indent) {
    const auto columns = window_size().first;
    for (const auto& line : lay_out(rows, columns > indent.size() ? columns - indent.size() : 0))
        fmt::print("{}{}\n", indent, line);
}

void print_with_whole_ids(const std::vector<Row>& rows) {
    const auto columns = window_size().first;
    for (const auto& line : lay_out(rows))
        fmt::print("{}\n", clip(line, columns == 0 ? SIZE_MAX : columns));
}

std::pair<std::size_t, std::size_t> window_size() {
    winsize size{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return {size.ws_col, size.ws_row};
}

} // namespace drover::cli
