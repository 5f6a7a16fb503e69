#include "jobs/answers.hpp"

#include <algorithm>

namespace drover::jobs {
namespace {

constexpr int deepest_answer = 8;
constexpr std::size_t longest_problem = 2000;
constexpr std::size_t problems_of_a_source = 20;

} // namespace

Answer Answer::of(const control::Reply& reply, const std::string& host) {
    if (reply.status != control::done)
        return {.problem = reply.text.empty() ? "it has failed" : reply.text.substr(0, longest_problem),
                .host = host};
    Json value = parse_shallow(reply.text, deepest_answer);
    if (!value.is_object())
        return {.problem = "its answer cannot be read", .host = host};
    return {.value = std::move(value), .host = host};
}

Json Answer::list(const char* key) const {
    Json found = field(key);
    return found.is_array() ? std::move(found) : Json::array();
}

std::int64_t Answer::count(const char* key) const {
    return static_cast<std::int64_t>(std::clamp(number_in(value, key), 0.0, 1e12));
}

std::vector<std::string> Answer::problems() const {
    const auto prefix = host.empty() ? "" : host + ": ";
    std::vector<std::string> found;
    if (!problem.empty())
        found.push_back(prefix + problem);
    for (const Json& text : list("problems")) {
        if (text.is_string() && found.size() < problems_of_a_source)
            found.push_back(prefix + text.get<std::string>().substr(0, longest_problem));
    }
    return found;
}

double number_in(const Json& job, const char* key) {
    const auto found = job.find(key);
    return found != job.end() && found->is_number() ? found->get<double>() : 0;
}

std::vector<Json> merge_lists(const std::vector<Answer>& answers, const char* key, const char* by) {
    std::vector<Json> jobs;
    for (const Answer& answer : answers) {
        for (Json& job : answer.list(key)) {
            if (job.is_object())
                jobs.push_back(std::move(job));
        }
    }
    std::ranges::stable_sort(jobs, std::greater(), [by](const Json& job) { return number_in(job, by); });
    return jobs;
}

} // namespace drover::jobs
