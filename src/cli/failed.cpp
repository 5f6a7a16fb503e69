// `drover failed` and `drover batches`.

#include <cmath>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/jobs/jobs.hpp"
#include "cli/terminal/table.hpp"
#include "config/values.hpp"

namespace drover::cli {
namespace {

enum class Store { failed_jobs, batches };
enum class Action { list, show, retry, forget, prune, flush };

/// By the word that is typed. The request has the same word behind the store's.
std::vector<std::pair<std::string, Action>> actions_of(Store store) {
    std::vector<std::pair<std::string, Action>> actions{{"list", Action::list},
                                                        {"show", Action::show},
                                                        {"retry", Action::retry},
                                                        {"forget", Action::forget},
                                                        {"prune", Action::prune}};
    if (store == Store::failed_jobs)
        actions.emplace_back("flush", Action::flush);
    return actions;
}

/// What is wrong with the command line, if anything. An option that is ignored could widen a deletion.
std::string fault_in(const Invocation& invocation, Store store, Action action) {
    const auto ids = invocation.list("ID");
    const bool all = invocation.has("--all");
    const bool takes_many = action == Action::retry || action == Action::forget;
    if (action == Action::show && ids.size() != 1)
        return "name one id";
    if (takes_many && ids.empty() != all)
        return store == Store::failed_jobs ? "name ids, or pass --all" : "name at least one id";
    if (!takes_many && (all || (action != Action::show && !ids.empty())))
        return invocation.text("ACTION", "list") + " takes neither ids nor --all";
    if (action != Action::list && !all && !filters_of(invocation).empty())
        return store == Store::failed_jobs ? "filters work only with `list`, `retry --all` and `forget --all`"
                                           : "filters go with list";
    if (action != Action::prune && !invocation.text("--older-than").empty())
        return "--older-than goes with prune";
    if (action != Action::list && (!invocation.text("--before").empty() || invocation.has("--limit")))
        return "--before and -n work only with `list`";
    return "";
}

std::string progress_of(const Json& batch) {
    const auto* const doubt = batch.value("done_includes_skipped", false) ? " ran or skipped" : "";
    return cell(batch["done"]) + "/" + cell(batch["total"]) + doubt;
}

void print_list(Store store, Json answer) {
    const bool of_jobs = store == Store::failed_jobs;
    std::vector<Row> rows{of_jobs ? Row{"ID", "FAILED", "QUEUE", "JOB", "ERROR"}
                                  : Row{"ID", "CREATED", "STATE", "DONE", "FAILED", "NAME"}};
    for (Json& job : answer["jobs"])
        rows.push_back({cell(job["id"]), cell(job["failed_at"]), cell(job["queue"]), cell(job["name"]),
                        clip(cell(job["error"]), 100)});
    for (Json& batch : answer["batches"])
        rows.push_back({cell(batch["id"]), cell(batch["created_at"]), cell(batch["state"]),
                        progress_of(batch), cell(batch["failed"]), cell(batch["name"])});
    if (rows.size() == 1)
        return fmt::print("no {}\n", of_jobs ? "failed jobs" : "batches");
    print_with_whole_ids(rows);
    if (!answer["next"].is_null())
        fmt::print("{}for more, add --before {}\n", of_jobs ? cell(answer["total"]) + " in all; " : "",
                   cell(answer["next"]));
}

void print_one(const Json& answer) {
    static const std::set<std::string> is_shown_apart{"arguments", "encrypted", "exception",
                                                      "payload",   "cut",       "uuid"};
    for (const auto& [key, value] : answer.items()) {
        if (!is_shown_apart.contains(key) && !value.empty())
            fmt::print("{:11} {}\n", printable(key), cell(value));
    }
    for (const char* key : {"arguments", "exception", "payload"}) {
        if (answer.contains(key))
            fmt::print("\n{}\n", printable_lines(answer[key].get<std::string>()));
    }
    if (answer.value("cut", false))
        fmt::print("\n(long parts are cut here; a retry uses the whole job)\n");
}

void print_change(Store store, Action action, Json answer) {
    const char* noun = store == Store::failed_jobs || action == Action::retry ? "failed job" : "batch record";
    fmt::print("{} {}\n", action == Action::retry ? "retried" : "removed", count_of(answer["count"], noun));
    for (const Json& error : answer["errors"])
        report({control::failed, cell(error)});
    if (answer["error_count"] > answer["errors"].size())
        report({control::failed, count_of(answer["error_count"], "error") + " in all"});
}

int print_answer(const Invocation& invocation, Store store, Action action, Json answer) {
    const bool is_change = action != Action::list && action != Action::show;
    if (invocation.has("--json"))
        fmt::print("{}\n", to_ascii(answer));
    else if (is_change)
        print_change(store, action, answer);
    else if (action == Action::list)
        print_list(store, answer);
    else
        print_one(answer);
    return is_change && answer["error_count"] > 0 ? control::failed : control::done;
}

int ask_store(const Invocation& invocation, Store store) {
    const auto word = invocation.text("ACTION", "list");
    std::optional<Action> action;
    std::vector<std::string> known;
    for (const auto& [name, each] : actions_of(store)) {
        known.push_back(name);
        if (name == word)
            action = each;
    }
    if (!action)
        return report({control::bad_usage, fmt::format("`{}` is not one of {}; to name an app, use --app",
                                                       word, join(known, ", "))});
    if (const auto fault = fault_in(invocation, store, *action); !fault.empty())
        return report({control::bad_usage, fault});
    const auto older_than = invocation.text("--older-than");
    const auto age = config::parse_duration(older_than.empty() ? "24h" : older_than);
    if (!age || *age == 0 || std::fmod(*age, 3600) != 0)
        return report({control::bad_usage, "Laravel prunes by whole hours; write it as 48h or 7d"});
    control::Request request{.command = fmt::format("{}-{}", invocation.command->name, word),
                             .target = invocation.text("--app"),
                             .options = {{"ids", join(invocation.list("ID"), ",")},
                                         {"all", invocation.has("--all") ? "true" : ""},
                                         {"before", invocation.text("--before")},
                                         {"limit", invocation.text("--limit", "50")},
                                         {"hours", fmt::format("{:.0f}", *age / 3600)}}};
    request.options.merge(filters_of(invocation));
    if (control::encode(request).size() > control::request_limit)
        return report(
            {control::bad_usage, "too many ids for one command; pass up to 200, or use --all with filters"});
    const auto reply = ask_master(invocation, request);
    if (reply.status != control::done)
        return report(reply);
    return print_answer(invocation, store, *action, Json::parse(reply.text));
}

} // namespace

int failed(const Invocation& invocation) {
    return ask_store(invocation, Store::failed_jobs);
}

int batches(const Invocation& invocation) {
    return ask_store(invocation, Store::batches);
}

} // namespace drover::cli
