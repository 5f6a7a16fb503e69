#pragma once

// Takes out of a job's query or request what an operator must not be shown.

#include <string>
#include <string_view>

namespace drover::bridge {

/// Puts `?` for each text and number that is written into the statement, and leaves out its comments. The
/// statement may be cut short anywhere. `driver` is Laravel's name for the database.
std::string without_values(std::string_view sql, std::string_view driver);

/// Puts `*` for each part of a URL's path that looks like a key, as webhooks and bots have them.
std::string without_secrets(std::string_view path);

} // namespace drover::bridge
