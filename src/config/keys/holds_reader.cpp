#include "config/keys/holds_reader.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/values.hpp"

namespace drover::config {
namespace {

constexpr std::size_t job_rule_limit = 200;
/// The master keeps the time of each start within a period.
constexpr long most_jobs_in_period = 100'000;
constexpr Seconds shortest_period = 0.1;
constexpr Seconds longest_period = 86'400;

/// What follows the slash of a rate: a unit, or a duration.
std::optional<Seconds> parse_period(std::string_view text) {
    const std::string period(trim(text));
    if (period.empty() || parse_integer(period))
        return std::nullopt;
    return parse_duration(std::isdigit(static_cast<unsigned char>(period[0])) != 0 ? period : "1" + period);
}

JobRule read_job_rule(const std::string& name, const Field& field, const Breaker& of_app) {
    JobRule rule{.pattern = class_pattern(name)};
    if (const auto objection = class_pattern_error(rule.pattern); !objection.empty())
        field.error(objection);
    else if (rule.pattern.find('/') != std::string::npos && rule.pattern.find(' ') == std::string::npos)
        field.warn("a class is written with backslashes, as in App\\Jobs\\SyncInvoice");
    if (!field.expect_map("{rate: 10/s, max_running: 4}"))
        return rule;

    const Section section(field, {"rate", "max_running", "breaker"},
                          {{"max_workers", "did you mean `max_running`?"},
                           {"concurrency", "did you mean `max_running`?"},
                           {"tries", "it belongs to a pool, or to the job's class"},
                           {"timeout", "it belongs to a pool, or to the job's class"}});
    if (const auto* f = section.find("rate"))
        read_rate(*f, rule.rate);
    if (const auto* f = section.find("max_running"))
        f->integer(rule.max_running, 1, worker_limit);
    if (const auto* f = section.find("breaker"))
        read_breaker(*f, rule.breaker.emplace(of_app));
    return rule;
}

} // namespace

void read_breaker(const Field& field, Breaker& into) {
    if (field.node().kind != Node::Kind::map) {
        field.boolean(into.enabled);
        return;
    }
    const Section section(field, {"failures", "retry", "max_retry"},
                          {{"enabled", "write `breaker: true` or `breaker: false`"}});
    into.enabled = true;
    if (const auto* f = section.find("failures"))
        f->integer(into.failures, 1, 1000);
    const auto* retry = section.find("retry");
    if (retry && retry->duration(into.retry) && into.retry <= 0)
        retry->error("a wait of 0 would hold nothing back; use a time such as 1s");

    const auto* max_retry = section.find("max_retry");
    if (max_retry && max_retry->duration(into.max_retry) && retry && into.max_retry < into.retry)
        max_retry->error(fmt::format("below retry ({}); raise it", format_duration(into.retry)));
    else if (max_retry && into.max_retry <= 0)
        max_retry->error("a wait of 0 would hold nothing back; use a time such as 30s");

    // The one that is not given follows the one that is.
    if (max_retry)
        into.retry = std::min(into.retry, into.max_retry);
    into.max_retry = std::max(into.retry, into.max_retry);
}

std::vector<JobRule> read_job_rules(const Field& field, const Breaker& of_app) {
    std::vector<JobRule> rules;
    if (!field.expect_map("{App\\Jobs\\SyncInvoice: {rate: 10/s}}"))
        return rules;
    for (const auto& [name, entry] : field.entries()) {
        if (rules.size() == job_rule_limit) {
            entry.error(fmt::format("more than {} entries; cover several classes with `*`", job_rule_limit));
            break;
        }
        auto rule = read_job_rule(name, entry, of_app);
        if (std::ranges::count(rules, rule.pattern, &JobRule::pattern) > 0)
            entry.error(fmt::format("`{}` is listed twice; join the two entries", rule.pattern));
        rules.push_back(std::move(rule));
    }
    return rules;
}

void read_rate(const Field& field, Rate& into) {
    std::string text;
    if (!field.text(text))
        return;
    const auto parts = split(text, '/');
    const auto jobs = parse_integer(parts[0]);
    const auto period = parse_period(parts.back());
    if (parts.size() != 2 || !jobs || !period)
        field.error(fmt::format(
            "expected a whole number of jobs and a time, as in 10/s, 600/m or 1/5s, not `{}`", text));
    else if (*jobs < 1)
        field.error("a rate must let at least 1 job start; to stop them all, use `drover pause`");
    else if (*jobs > most_jobs_in_period)
        field.error(fmt::format("more than {} jobs in one period; use a shorter time", most_jobs_in_period));
    else if (*period < shortest_period || *period > longest_period)
        field.error("the time in a rate must be from 100ms to 1d");
    else
        into = {static_cast<int>(*jobs), *period};
}

} // namespace drover::config
