#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace drover::config {

std::optional<long> parse_integer(std::string_view text);
std::optional<bool> parse_boolean(std::string_view text);

/// `90`, `90s`, `500ms`, `5m`, `1h30m`, `1d`.
std::optional<Seconds> parse_duration(std::string_view text);

/// `128` (megabytes, as in Laravel), `128M`, `1.5G`.
std::optional<Bytes> parse_size(std::string_view text);

/// `TERM`, `sigterm`, `15`.
std::optional<int> parse_signal(std::string_view text);

/// `022`, `22`, `0o22`.
std::optional<int> parse_umask(std::string_view text);

/// A job's class, or a pattern of them, as Laravel displays it: without a backslash in front.
std::string class_pattern(std::string_view text);
/// Empty if it can be one.
std::string class_pattern_error(const std::string& pattern);

/// The form in which `max_workers`, `max-workers` and `maxWorkers` are the same key.
std::string fold_key(std::string_view key);

/// The choice that `word` is most likely a typo of, or nothing if none is close.
std::optional<std::string> closest(std::string_view word, const std::vector<std::string>& choices);

} // namespace drover::config
