#include "master/jobs/job_finder.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "jobs/counts.hpp"

namespace drover::master {
namespace {

std::string state_of(const JobFinder::Search& search) {
    return search.options.contains("state") ? search.options.at("state") : "";
}

bool has_more(const std::vector<jobs::Answer>& answers) {
    return std::ranges::any_of(answers,
                               [](const jobs::Answer& answer) { return answer.field("more") == true; });
}

/// A list without a state has the running jobs and then the waiting ones. Its cursor is how many have been
/// listed.
std::size_t offset_of(const jobs::Query& query) {
    return static_cast<std::size_t>(std::clamp<std::int64_t>(query.before.value_or(0), 0, 1'000'000'000));
}

Json page_of(std::vector<Json> page, const jobs::Query& query, bool is_last) {
    const auto next = std::to_string(offset_of(query) + page.size());
    return {{"jobs", std::move(page)}, {"next", is_last ? Json() : Json(next)}};
}

const jobs::Answer* first_with(const std::vector<jobs::Answer>& answers, const char* key) {
    const auto found =
        std::ranges::find_if(answers, [key](const auto& answer) { return !answer.field(key).is_null(); });
    return found == answers.end() ? nullptr : &*found;
}

/// Such a job is neither waiting nor among the failed ones, so the app need not boot to look for it.
bool has_succeeded(const std::vector<jobs::Answer>& answers) {
    const auto attempts = jobs::merge_lists(answers, "attempts", "cursor");
    return !attempts.empty() && attempts[0].value("outcome", Json()) == name_of(JobOutcome::done);
}

} // namespace

jobs::Options queues_of(const policy::App& app) {
    std::set<std::string> connections;
    std::set<std::string> queues;
    for (const auto& [name, pool] : app.pools) {
        connections.insert(pool.config.work.connection);
        for (const auto& entry : pool.queues)
            queues.insert(entry.first);
    }
    return {{"connections", join({connections.begin(), connections.end()}, "\n")},
            {"queues", join({queues.begin(), queues.end()}, "\n")}};
}

control::Reply JobFinder::Answers::reply_with(Json result) const {
    result["problems"] = Json::array();
    for (const jobs::Answer& answer : given)
        std::ranges::copy(answer.problems(), std::back_inserter(result["problems"]));
    for (const auto& host : silent_hosts)
        result["problems"].push_back(host + " did not answer, so its jobs are missing");
    result["silent_hosts"] = silent_hosts;
    return {control::done, to_ascii(result)};
}

bool JobFinder::Answers::have_all_failed() const {
    return std::ranges::none_of(given, [](const jobs::Answer& answer) { return answer.problem.empty(); });
}

control::Reply JobFinder::Answers::failure() const {
    std::vector<std::string> lines;
    for (const jobs::Answer& answer : given)
        std::ranges::copy(answer.problems(), std::back_inserter(lines));
    for (const auto& host : silent_hosts)
        lines.push_back(host + " did not answer");
    return {control::failed, join(lines, "\n")};
}

void JobFinder::ask_this_host(const Search& search, const char* question, const OnAnswers& on_answers) {
    const bool is_in_fleet = host_.apps.at(search.app).config.fleet.enabled;
    const auto on_reply = [on_answers, name = is_in_fleet ? host_jobs_.host_name(search.app) : ""](
                              const control::Reply& reply) { on_answers({{jobs::Answer::of(reply, name)}}); };
    auto options = search.options;
    options["question"] = question;
    try {
        host_jobs_.ask(search.app, options, on_reply);
    } catch (const control::CommandError& error) {
        on_reply({error.status, error.what()});
    }
}

void JobFinder::ask_other_hosts(const Search& search, const char* question, Answers so_far,
                                const OnAnswers& on_answers) {
    const auto app = host_.apps.find(search.app);
    if (app == host_.apps.end() || !app->second.config.fleet.enabled)
        return on_answers(std::move(so_far));
    auto options = search.options;
    options["question"] = question;
    questions_.ask(search.app, options,
                   [answers = std::move(so_far), on_answers](const std::vector<fleet::HostAnswer>& others,
                                                             const std::string& problem) mutable {
                       if (!problem.empty())
                           answers.given.push_back({.problem = "no other host was asked: " + problem});
                       for (const auto& [name, reply] : others) {
                           if (reply)
                               answers.given.push_back(jobs::Answer::of(*reply, name));
                           else
                               answers.silent_hosts.push_back(name);
                       }
                       on_answers(std::move(answers));
                   });
}

void JobFinder::ask_all_hosts(const Search& search, const char* question, const OnAnswers& on_answers) {
    ask_this_host(search, question,
                  [=, this](Answers own) { ask_other_hosts(search, question, std::move(own), on_answers); });
}

void JobFinder::ask_app(const Search& search, const char* command,
                        const std::function<void(jobs::Answer)>& on_answer) {
    auto options = search.options;
    if (const auto app = host_.apps.find(search.app); app != host_.apps.end())
        options.merge(queues_of(app->second));
    try {
        store_requests_.ask(
            {.app = search.app,
             .command = command,
             .options = options,
             .on_answer =
                 [on_answer](const jobs::StoreAnswer& given) { on_answer(jobs::Answer::of(given.reply())); },
             .is_wanted = search.is_wanted});
    } catch (const control::CommandError& error) {
        on_answer({.problem = error.what()});
    }
}

void JobFinder::list(const Search& search) {
    const auto state = state_of(search);
    const auto query = jobs::Query::of(search.options);
    if (state == "ended")
        return list_ended(search);
    if (state == "ready" || state == "delayed")
        return list_waiting(search, {}, {}, offset_of(query));
    // The page may begin anywhere among them.
    Search for_running = search;
    for_running.options["limit"] = std::to_string(offset_of(query) + query.limit + 1);
    ask_all_hosts(for_running, "running", [=, this](Answers answers) {
        auto running = jobs::merge_lists(answers.given, "jobs", "run_seconds");
        const std::size_t on_earlier_pages = std::min(offset_of(query), running.size());
        running.erase(running.begin(), running.begin() + static_cast<long>(on_earlier_pages));
        const bool has_more_running = running.size() > query.limit;
        running.resize(std::min(running.size(), query.limit));
        if (!state.empty() && answers.have_all_failed())
            return search.answer(answers.failure());
        if (!state.empty() || has_more_running)
            return search.answer(answers.reply_with(page_of(running, query, !has_more_running)));
        list_waiting(search, std::move(answers), std::move(running), offset_of(query) - on_earlier_pages);
    });
}

void JobFinder::list_waiting(Search search, Answers answers, std::vector<Json> page, std::size_t skip) {
    const auto query = jobs::Query::of(search.options);
    search.options["skip"] = std::to_string(skip);
    ask_app(search, "waiting-list",
            [search, query, answers = std::move(answers),
             page = std::move(page)](const jobs::Answer& waiting) mutable {
                answers.given.push_back(waiting);
                // An empty list must not pass for an empty queue.
                if (!waiting.problem.empty() && page.empty())
                    return search.answer(answers.failure());
                std::ranges::copy(waiting.list("jobs"), std::back_inserter(page));
                const bool is_last = page.size() <= query.limit && waiting.field("more") != true;
                page.resize(std::min(page.size(), query.limit));
                search.answer(answers.reply_with(page_of(std::move(page), query, is_last)));
            });
}

void JobFinder::list_ended(const Search& search) {
    ask_all_hosts(search, "ended", [search](const Answers& answers) {
        if (answers.have_all_failed())
            return search.answer(answers.failure());
        const std::size_t limit = jobs::Query::of(search.options).limit;
        auto attempts = jobs::merge_lists(answers.given, "jobs", "cursor");
        const bool is_last = attempts.empty() || (attempts.size() <= limit && !has_more(answers.given));
        attempts.resize(std::min(attempts.size(), limit));
        const Json next =
            is_last ? Json() : Json(fmt::format("{:.0f}", jobs::number_in(attempts.back(), "cursor")));
        for (Json& attempt : attempts)
            attempt.erase("cursor");
        search.answer(answers.reply_with({{"jobs", attempts}, {"next", next}}));
    });
}

void JobFinder::count(const Search& search) {
    const auto state = state_of(search);
    const auto reply_with = [search](const Answers& answers, const Json& counts) {
        if (answers.have_all_failed())
            return search.answer(answers.failure());
        search.answer(answers.reply_with({{"by", search.options.at("by")},
                                          {"total", counts.value("total", Json())},
                                          {"groups", counts.value("groups", Json())},
                                          {"more", counts.value("more", Json())}}));
    };
    if (state != "running" && state != "ended")
        return ask_app(search, "waiting-count",
                       [reply_with](const jobs::Answer& waiting) { reply_with({{waiting}}, waiting.value); });
    ask_all_hosts(search, state == "running" ? "running" : "ended", [reply_with](Answers answers) {
        jobs::Counts counts("");
        for (jobs::Answer& answer : answers.given) {
            try {
                if (answer.problem.empty())
                    counts.add(answer.value);
            } catch (const Json::exception&) {
                answer.problem = "its answer cannot be read";
            }
        }
        reply_with(answers, counts.to_json());
    });
}

void JobFinder::show(const Search& search) {
    ask_this_host(search, "show", [=, this](Answers own) {
        // A brief look is repeated each second, and needs no attempts from other hosts.
        if (search.options.contains("brief") && first_with(own.given, "running"))
            return show_found(search, own);
        ask_other_hosts(search, "show", std::move(own),
                        [=, this](Answers all) { show_stored(search, std::move(all)); });
    });
}

void JobFinder::show_stored(const Search& search, Answers answers) {
    if (search.options.contains("brief") || first_with(answers.given, "running") ||
        has_succeeded(answers.given))
        return show_found(search, answers);
    ask_app(search, "waiting-show", [=, this](const jobs::Answer& stored) mutable {
        answers.given.push_back(stored);
        show_found(search, answers);
    });
}

void JobFinder::show_found(const Search& search, const Answers& answers) {
    auto attempts = jobs::merge_lists(answers.given, "attempts", "cursor");
    std::ranges::reverse(attempts);
    for (Json& attempt : attempts)
        attempt.erase("cursor");
    Json job;
    if (const auto* running = first_with(answers.given, "running"))
        job = running->field("running");
    else if (const auto* stored = first_with(answers.given, "job"))
        job = stored->field("job");
    else if (!attempts.empty())
        job = attempts.back();
    if (!job.is_object()) {
        const auto why = answers.failure().text;
        return search.answer(
            {control::failed, why.empty() ? "there is no such job, and no attempt at one in the history; if "
                                            "it was deleted, the dashboard's timeline says so"
                                          : "no such job was found, but:\n" + why});
    }
    job["attempts"] = attempts;
    search.answer(answers.reply_with(job));
}

void JobFinder::cancel(const Search& search) {
    const auto reply_with = [search](const Answers& answers) {
        if (const auto* done = first_with(answers.given, "message"))
            return search.answer({control::done, to_ascii({{"message", done->field("message")}})});
        const auto why = answers.failure().text;
        search.answer({control::failed,
                       why.empty() ? "no such job is running; if it waits, use `drover jobs delete`" : why});
    };
    ask_this_host(search, "cancel", [=, this](Answers own) {
        if (own.have_all_failed() || first_with(own.given, "message"))
            return reply_with(own);
        ask_other_hosts(search, "cancel", std::move(own), reply_with);
    });
}

} // namespace drover::master
