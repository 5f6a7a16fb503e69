#include <algorithm>

#include "cli/commands.hpp"
#include "config/values.hpp"

namespace drover::cli {

int scale(const Options& options, const std::string& target, const std::string& size) {
    const auto dots = size.find("..");
    const auto min = config::parse_integer(size.substr(0, dots));
    const auto max = dots == std::string::npos ? min : config::parse_integer(size.substr(dots + 2));
    if (!min || !max)
        return report({control::bad_usage, "a size is N or MIN..MAX, as in `drover scale shop/main 2..8`"});
    const auto count = [](long number) { return static_cast<int>(std::clamp(number, -1L, 1'000'000'000L)); };
    return report(ask_master(
        options,
        {.command = "scale", .target = target, .min_workers = count(*min), .max_workers = count(*max)}));
}

} // namespace drover::cli
