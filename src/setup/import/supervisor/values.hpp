#pragma once

// The values in Supervisor's files. Environment variables and process numbers are known only at run time, so
// a "mark" stands in for each. Marks are control characters, which parse_ini() refuses in a file.

#include <map>
#include <string>

namespace drover::setup {

using Variables = std::map<std::string, std::string>;

constexpr char variable_start = '\x01';
constexpr char variable_end = '\x02';
constexpr char instance_mark = '\x03';
/// A padded process number, which Drover has no placeholder for.
constexpr char padded_instance_mark = '\x04';

std::string marked_variable(const std::string& name);
bool has_variable(const std::string& text);

/// Python's `%` formatting. An `ENV_X` that `names` lacks becomes a mark. Throws InputError.
std::string expand_percent(std::string_view text, const Variables& names);

/// An `environment=` value. Sets `lossy` if Supervisor skips a part of it. Throws InputError.
Variables parse_environment(std::string_view text, bool& lossy);

/// The text for drover.yaml, with `${X}` and `{instance}` in place of the marks.
std::string unmarked(const std::string& text);

} // namespace drover::setup
