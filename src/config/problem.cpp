#include "config/problem.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::config {
namespace {

constexpr std::size_t problem_limit = 200;

} // namespace

void Problems::add(Problem problem) {
    if (!problem.warning)
        ++errors_;
    const auto same = [&](const Problem& other) {
        return other.line == problem.line && other.key == problem.key && other.text == problem.text &&
               other.file == problem.file;
    };
    if (all_.size() >= problem_limit)
        overflowed_ = true;
    else if (std::ranges::none_of(all_, same))
        all_.push_back(std::move(problem));
}

std::vector<std::string> Problems::lines() const {
    auto sorted = all_;
    std::ranges::stable_sort(sorted, {}, [](const Problem& p) { return std::tie(p.file, p.line); });
    std::vector<std::string> lines;
    lines.reserve(sorted.size() + 1);
    for (const auto& p : sorted) {
        const auto place = p.line > 0 ? fmt::format("{}:{}", p.file, p.line) : p.file;
        const char* severity = p.warning ? "warning: " : "";
        const auto key = p.key.empty() ? "" : p.key + ": ";
        lines.push_back(printable(fmt::format("{}: {}{}{}", place, severity, key, p.text)));
    }
    if (overflowed_)
        lines.push_back(fmt::format("only the first {} problems are shown", problem_limit));
    return lines;
}

} // namespace drover::config
