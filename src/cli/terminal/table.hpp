#pragma once

// Text in columns, for a terminal.

#include <vector>

#include "base/json.hpp"
#include "telemetry/snapshot.hpp"

namespace drover::cli {

using Row = std::vector<std::string>;

/// Safe to print; `-` for null.
std::string cell(const Json& value);

template <class Value>
std::string cell(const std::optional<Value>& value) {
    return cell(value ? Json(*value) : Json());
}

std::string duration_cell(std::optional<Seconds> span);
/// An estimate has `~` in front.
std::string wait_cell(std::optional<Seconds> wait, bool is_estimate);
/// A count that has stopped at its limit has `+` behind, and one that is not known is `?`.
std::string waiting_cell(const telemetry::QueueSnapshot& queue);

/// "90 ready", or "40+ ready, and 2 queues unknown".
std::string describe_ready(const telemetry::TotalsSnapshot& totals);

/// Cuts the text to `width` columns, and marks the cut.
std::string clip(const std::string& text, std::size_t width);

/// The first row holds the headings.
void remove_column(std::vector<Row>& rows, const std::string& heading);

/// One line for each row. The widest columns give way until the lines fit `width`, unless that is 0.
std::vector<std::string> lay_out(const std::vector<Row>& rows, std::size_t width = 0);

/// Fits the window, if standard output is one.
void print_table(const std::vector<Row>& rows, std::string_view indent = "");

/// Only the end of each line gives way to a narrow window, so that the ids at its start can be copied.
void print_with_whole_ids(const std::vector<Row>& rows);

/// Columns and lines; both 0 unless standard output is a terminal.
std::pair<std::size_t, std::size_t> window_size();

} // namespace drover::cli
