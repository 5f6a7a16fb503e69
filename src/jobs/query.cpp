#include "jobs/query.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/values.hpp"

namespace drover::jobs {
namespace {

constexpr long longest_list = 1000;

bool occurs_in(const std::string& text, const std::string& folded_part) {
    return folded_part.empty() || fold_case(text).find(folded_part) != std::string::npos;
}

} // namespace

Query Query::of(const Options& options) {
    const auto text = [&](const char* name) { return options.contains(name) ? options.at(name) : ""; };
    const auto number = [&](const char* name) { return config::parse_integer(text(name)); };
    const auto time = [&](const char* name) {
        const auto seconds = number(name);
        return seconds ? std::optional(std::clamp(static_cast<Seconds>(*seconds), 0.0, 1e12)) : std::nullopt;
    };
    return {.id = text("ids"),
            .job_class = text("class"),
            .queue = text("queue"),
            .tag = text("tag"),
            .error = fold_case(text("error")),
            .search = fold_case(text("search")),
            .since = time("since"),
            .until = time("until"),
            .limit = static_cast<std::size_t>(std::clamp(number("limit").value_or(50), 1L, longest_list)),
            .before = number("before"),
            .count_by = text("by")};
}

bool Query::passes_filters(const JobFacts& job) const {
    const auto is_tag = [&](const std::string& each) { return matches(tag, each); };
    return (id.empty() || id == job.id) && (job_class.empty() || matches(job_class, job.job_class)) &&
           (queue.empty() || matches(queue, job.queue)) && (!since || job.time >= *since) &&
           (!until || job.time < *until + 1) && occurs_in(job.error, error) &&
           (tag.empty() || (!job.tags.empty() && std::ranges::any_of(split(job.tags, '\n'), is_tag)));
}

bool Query::passes_search(const JobFacts& job) const {
    return occurs_in(job.id, search) || occurs_in(job.job_class, search) || occurs_in(job.tags, search) ||
           occurs_in(job.error, search);
}

} // namespace drover::jobs
