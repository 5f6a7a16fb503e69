#include "jobs/counts.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace drover::jobs {
namespace {

/// Each job may have a tag of its own. All further names are counted together.
constexpr std::size_t counted_names = 100'000;
constexpr std::size_t listed_names = 1000;

std::int64_t count_in(const Json& number) {
    return static_cast<std::int64_t>(std::clamp(number.get<double>(), 0.0, 1e12));
}

} // namespace

void Counts::add(const JobFacts& job) {
    ++total_;
    if (by_ != "tag")
        return add_to(by_ == "queue" ? job.queue : job.job_class, 1);
    if (job.tags.empty())
        return add_to("", 1);
    for (const auto& tag : split(job.tags, '\n'))
        add_to(tag, 1);
}

void Counts::add(const Json& counts) {
    total_ += count_in(counts.at("total"));
    lacks_groups_ = lacks_groups_ || counts.at("more").get<bool>();
    for (const Json& group : counts.at("groups"))
        add_to(group.at("name"), count_in(group.at("count")));
}

void Counts::add_to(const std::string& name, std::int64_t jobs) {
    const bool has_room = groups_.size() < counted_names || groups_.contains(name);
    groups_[has_room ? name : "(other)"] += jobs;
}

Json Counts::to_json() const {
    std::vector<std::pair<std::string, std::int64_t>> sorted(groups_.begin(), groups_.end());
    std::ranges::stable_sort(sorted, std::greater(), [](const auto& group) { return group.second; });
    Json groups = Json::array();
    for (std::size_t i = 0; i < sorted.size() && i < listed_names; ++i)
        groups.push_back({{"name", sorted[i].first}, {"count", sorted[i].second}});
    return {{"total", total_}, {"groups", groups}, {"more", lacks_groups_ || sorted.size() > listed_names}};
}

Json tag_list(const std::string& lines) {
    return lines.empty() ? std::vector<std::string>() : split(lines, '\n');
}

} // namespace drover::jobs
