// The commands that check or complete their request before they send it.

#include <algorithm>
#include <filesystem>

#include "cli/commands.hpp"
#include "config/values.hpp"

namespace drover::cli {

int scale(const Invocation& invocation) {
    auto request = invocation.request();
    auto size = invocation.text("SIZE");
    // The pool may be left out, and the one operand is then the size.
    if (size.empty())
        std::swap(size, request.target);
    const auto dots = size.find("..");
    const auto min = config::parse_integer(size.substr(0, dots));
    const auto max = dots == std::string::npos ? min : config::parse_integer(size.substr(dots + 2));
    if (!min || !max)
        return report(
            {control::bad_usage, "give a number of workers or a range, as in `drover scale shop/main 2..8`"});
    const auto count = [](long number) { return static_cast<int>(std::clamp(number, -1L, 1'000'000'000L)); };
    request.min_workers = count(*min);
    request.max_workers = count(*max);
    return report(ask_master(invocation, request));
}

int start(const Invocation& invocation) {
    if (invocation.text("TARGET").empty())
        return report(
            {control::bad_usage, "name the program to start; to start Drover itself, use `drover run`"});
    return report(ask_master(invocation, invocation.request()));
}

int stop(const Invocation& invocation) {
    // A script's unset variable must not stop the master.
    if (invocation.has("TARGET") && invocation.text("TARGET").empty())
        return report(
            {control::bad_usage, "the program's name is empty; to stop Drover itself, leave the name out"});
    return report(ask_master(invocation, invocation.request()));
}

int upgrade(const Invocation& invocation) {
    auto request = invocation.request();
    // The master has another working directory.
    if (!request.target.empty())
        request.target = std::filesystem::absolute(request.target);
    return report(ask_master(invocation, request));
}

} // namespace drover::cli
