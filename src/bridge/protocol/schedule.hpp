#pragma once

// What a run of the scheduler is told, and the lines that it appends to its report file.

#include <string_view>

#include "policy/schedule/reports.hpp"

namespace drover::bridge {

/// A longer line is passed over.
constexpr std::size_t run_report_limit = 1 << 16;

/// The one message that a run gets on its channel, after attached_order().
std::string run_order(const policy::Run& run);

/// Nothing for a line that is not a report. The app can write anything into that file.
std::optional<policy::RunReport> parse_run_report(std::string_view line);

} // namespace drover::bridge
