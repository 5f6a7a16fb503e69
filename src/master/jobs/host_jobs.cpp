#include "master/jobs/host_jobs.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "jobs/answers.hpp"
#include "jobs/counts.hpp"
#include "os/clock.hpp"
#include "os/machine.hpp"
#include "telemetry/log/log_format.hpp"
#include "workers/running/running_job.hpp"

namespace drover::master {
namespace {

/// Of the payloads that one search passes to the app.
constexpr std::size_t searched_bodies_limit = 8 << 20;
constexpr const char* shown_attempts = "200";

std::string option_in(const jobs::Options& options, const char* name) {
    return options.contains(name) ? options.at(name) : "";
}

} // namespace

std::string HostJobs::host_name(const std::string& app) const {
    const auto found = host_.apps.find(app);
    const bool has_name = found != host_.apps.end() && !found->second.config.fleet.host.empty();
    return has_name ? found->second.config.fleet.host : os::host_name();
}

void HostJobs::ask(const std::string& app, const jobs::Options& question, const Answer& answer) {
    const auto kind = option_in(question, "question");
    const bool has_id = !option_in(question, "ids").empty();
    if (kind == "running")
        return list_running(app, question, answer);
    if (kind == "ended")
        return search_history(app, question, answer);
    if (kind == "show" && has_id)
        return show(app, question, answer);
    if (kind == "cancel" && has_id)
        return cancel(app, question, answer);
    throw control::CommandError(control::failed, "its version of Drover cannot answer that");
}

HostJobs::RunningJob HostJobs::running_job(const workers::WorkerProcess& worker) const {
    const policy::Job& job = worker.state().job;
    const Seconds started = os::unix_time_of(job.started);
    const Json summary{{"id", job.id},
                       {"class", job.name},
                       {"queue", job.queue},
                       {"state", "running"},
                       {"tags", jobs::tag_list(worker.attempt.tags)},
                       {"connection", worker.connection.name},
                       {"pool", worker.ref.pool->config.name},
                       {"attempt", job.attempt},
                       {"started_at", telemetry::format_time(started)},
                       {"run_seconds", os::now() - job.started},
                       {"timeout_seconds", job.timeout > 0 ? Json(job.timeout) : Json()},
                       {"host", host_name(worker.ref.app->config.name)},
                       {"release", worker.release},
                       {"pid", worker.process.pid}};
    return {&worker, {job.id, job.name, job.queue, worker.attempt.tags, "", started}, summary};
}

std::vector<HostJobs::RunningJob> HostJobs::running_jobs(const std::string& app, const jobs::Query& query) {
    workers_.drain_channels();
    std::vector<RunningJob> running;
    for (const auto& [id, worker] : workers_.processes()) {
        if (!worker.is_busy() || worker.end || worker.ref.app->config.name != app)
            continue;
        if (auto job = running_job(worker); query.passes_filters(job.facts))
            running.push_back(std::move(job));
    }
    std::ranges::sort(running, {}, [](const RunningJob& job) { return job.facts.time; });
    return running;
}

void HostJobs::list_running(const std::string& app, const jobs::Options& question, const Answer& answer) {
    const auto query = jobs::Query::of(question);
    auto running = running_jobs(app, query);
    // Only the app's PHP can read a job's arguments.
    Json bodies = Json::object();
    std::size_t bytes = 0;
    long unread = 0;
    for (const RunningJob& job : running) {
        if (query.passes_search(job.facts))
            continue;
        const auto body = bytes < searched_bodies_limit ? workers::body_of_job(*job.worker, runtime_) : "";
        bytes += body.size();
        unread += body.empty() ? 1 : 0;
        bodies[job.facts.id] = body;
    }
    if (bodies.empty())
        return answer({control::done, to_ascii(result_of(running, query))});
    const auto on_answer = [running, query, unread, answer](const jobs::StoreAnswer& given) mutable {
        const auto found = jobs::Answer::of(given.reply());
        if (!found.problem.empty())
            return answer({control::failed, found.problem});
        const Json ids = found.list("ids");
        std::erase_if(running, [&](const RunningJob& job) {
            return !query.passes_search(job.facts) &&
                   std::find(ids.begin(), ids.end(), job.facts.id) == ids.end();
        });
        Json result = result_of(running, query);
        if (unread > 0)
            result["problems"].push_back("the arguments of " + count_of(unread, "running job") +
                                         " were not searched");
        answer({control::done, to_ascii(result)});
    };
    store_requests_.ask({.app = app,
                         .command = "running-search",
                         .options = {{"search", option_in(question, "search")}, {"bodies", to_ascii(bodies)}},
                         .on_answer = on_answer});
}

Json HostJobs::result_of(const std::vector<RunningJob>& running, const jobs::Query& query) {
    jobs::Counts counts(query.count_by);
    Json listed = Json::array();
    for (const RunningJob& job : running) {
        counts.add(job.facts);
        if (listed.size() < query.limit)
            listed.push_back(job.summary);
    }
    const Json list{{"jobs", listed}, {"more", running.size() > listed.size()}};
    return query.count_by.empty() ? list : counts.to_json();
}

void HostJobs::search_history(const std::string& app, const jobs::Options& question, const Answer& answer) {
    searches_.ask(app, question, [this, answer](const control::Reply& reply) {
        if (reply.status != control::done || recorder_.problem().empty())
            return answer(reply);
        Json result = jobs::Answer::of(reply).value;
        result["problems"].push_back("attempts are missing from the history; `drover status` says why");
        answer({control::done, to_ascii(result)});
    });
}

void HostJobs::show(const std::string& app, const jobs::Options& question, const Answer& answer) {
    const auto id = option_in(question, "ids");
    const auto running = running_jobs(app, {.id = id});
    Json found{{"running", nullptr}, {"attempts", Json::array()}, {"problems", Json::array()}};
    if (running.empty())
        return add_attempts(app, id, found, answer);
    const workers::WorkerProcess& worker = *running[0].worker;
    found["running"] = running[0].summary;
    found["running"].update(workers::usage_of_job(worker, runtime_));
    if (option_in(question, "brief") == "true")
        return answer({control::done, to_ascii(found)});
    const auto body = workers::body_of_job(worker, runtime_);
    if (body.empty()) {
        found["problems"].push_back("its worker has not kept its payload, so its arguments are not shown");
        return add_attempts(app, id, found, answer);
    }
    const auto on_answer = [this, app, id, found, answer](const jobs::StoreAnswer& given) mutable {
        const auto read = jobs::Answer::of(given.reply());
        if (!read.problem.empty())
            found["problems"].push_back("cannot read its arguments: " + read.problem);
        for (const char* key : {"arguments", "encrypted"})
            found["running"][key] = read.field(key);
        add_attempts(app, id, found, answer);
    };
    store_requests_.ask(
        {.app = app, .command = "running-arguments", .options = {{"body", body}}, .on_answer = on_answer});
}

void HostJobs::add_attempts(const std::string& app, const std::string& id, Json found, const Answer& answer) {
    if (!recorder_.is_on())
        return answer({control::done, to_ascii(found)});
    auto on_answer = [found = std::move(found), answer](const control::Reply& reply) mutable {
        const auto history = jobs::Answer::of(reply);
        found["attempts"] = history.list("jobs");
        if (!history.problem.empty())
            found["problems"].push_back(history.problem);
        answer({control::done, to_ascii(found)});
    };
    try {
        searches_.ask(app, {{"ids", id}, {"limit", shown_attempts}}, on_answer);
    } catch (const control::CommandError& error) {
        on_answer({error.status, error.what()});
    }
}

void HostJobs::cancel(const std::string& app, const jobs::Options& question, const Answer& answer) {
    const auto running = running_jobs(app, {.id = option_in(question, "ids")});
    if (running.empty())
        return answer({control::done, to_ascii({{"message", nullptr}})});
    const auto caller = printable(option_in(question, "caller").substr(0, 200));
    workers_.cancel_job(
        running[0].worker->state().id, "cancelled by " + caller, [answer](const policy::Result& result) {
            answer(result.succeeded ? control::Reply{control::done, to_ascii({{"message", result.text}})}
                                    : control::reply_for(result));
        });
}

} // namespace drover::master
