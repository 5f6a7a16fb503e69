// `drover failed` and `drover batches`.

#include <cmath>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/table.hpp"
#include "config/values.hpp"

namespace drover::cli {
namespace {

/// What is wrong with the command line, if anything. An option that is ignored could widen a deletion.
std::string fault_in(const std::string& store, const StoreQuery& query) {
    std::vector<std::string> actions{"list", "show", "retry", "forget", "prune"};
    if (store == "failed")
        actions.emplace_back("flush");
    const auto& action = query.action;
    if (std::ranges::count(actions, action) == 0)
        return fmt::format("`{}` is none of {}; an app is named with --app", action, join(actions, ", "));
    const bool takes_many = action == "retry" || action == "forget";
    if (action == "show" && query.ids.size() != 1)
        return "name one id";
    if (takes_many && query.ids.empty() != query.all)
        return store == "failed" ? "name ids, or pass --all" : "name at least one id";
    if (!takes_many && (query.all || (action != "show" && !query.ids.empty())))
        return action + " takes neither ids nor --all";
    if (action != "list" && !query.all && !(query.queue + query.search).empty())
        return "--queue and --search go with list, or with retry or forget --all";
    if (action != "prune" && !query.older_than.empty())
        return "--older-than goes with prune";
    return action != "list" && (!query.before.empty() || query.limit > 0) ? "--before and -n go with list"
                                                                          : "";
}

void print_list(const std::string& store, Json answer) {
    std::vector<Row> rows{store == "failed" ? Row{"ID", "FAILED", "QUEUE", "JOB", "ERROR"}
                                            : Row{"ID", "CREATED", "STATE", "DONE", "FAILED", "NAME"}};
    for (Json& job : answer["jobs"])
        rows.push_back({cell(job["id"]), cell(job["failed_at"]), cell(job["queue"]), cell(job["name"]),
                        clip(cell(job["error"]), 100)});
    for (Json& batch : answer["batches"])
        rows.push_back({cell(batch["id"]), cell(batch["created_at"]), cell(batch["state"]),
                        cell(batch["done"]) + "/" + cell(batch["total"]), cell(batch["failed"]),
                        cell(batch["name"])});
    if (rows.size() == 1)
        return fmt::print("no {}\n", store == "failed" ? "failed jobs" : "batches");
    // Only the end of a line gives way to a narrow window, so that ids stay whole.
    const auto columns = window_size().first;
    for (const auto& line : lay_out(rows))
        fmt::print("{}\n", clip(line, columns == 0 ? SIZE_MAX : columns));
    if (!answer["next"].is_null())
        fmt::print("{}for more, add --before {}\n",
                   store == "failed" ? cell(answer["total"]) + " in all; " : "", cell(answer["next"]));
}

void print_one(const Json& answer) {
    for (const auto& [key, value] : answer.items()) {
        if (key != "exception" && key != "payload" && key != "cut" && !value.empty())
            fmt::print("{:12}{}\n", printable(key), cell(value));
    }
    for (const char* key : {"exception", "payload"}) {
        if (answer.contains(key))
            fmt::print("\n{}\n", printable_lines(answer[key].get<std::string>()));
    }
    if (answer.value("cut", false))
        fmt::print("\n(cut at 256 KB)\n");
}

} // namespace

int ask_store(const Options& options, const std::string& store, const StoreQuery& query) {
    if (const auto fault = fault_in(store, query); !fault.empty())
        return report({control::bad_usage, fault});
    const auto age = config::parse_duration(query.older_than.empty() ? "24h" : query.older_than);
    if (!age || *age == 0 || std::fmod(*age, 3600) != 0)
        return report({control::bad_usage, "Laravel prunes by whole hours; write it as 48h or 7d"});
    const control::Request request{.command = store + "-" + query.action,
                                   .target = query.app,
                                   .options = {{"ids", join(query.ids, ",")},
                                               {"all", query.all ? "true" : ""},
                                               {"queue", query.queue},
                                               {"search", query.search},
                                               {"before", query.before},
                                               {"limit", std::to_string(query.limit > 0 ? query.limit : 50)},
                                               {"hours", fmt::format("{:.0f}", *age / 3600)}}};
    if (control::encode(request).size() > control::request_limit)
        return report(
            {control::bad_usage,
             "too many ids for one command; pass up to 200, or use --all with --queue or --search"});
    const auto reply = ask_master(options, request);
    if (reply.status != control::done)
        return report(reply);
    Json answer = Json::parse(reply.text);
    const bool is_change = query.action != "list" && query.action != "show";
    if (query.as_json) {
        fmt::print("{}\n", answer.dump(-1, ' ', true));
    } else if (is_change) {
        const char* noun = store == "failed" || query.action == "retry" ? "failed job" : "batch record";
        fmt::print("{} {}\n", query.action == "retry" ? "retried" : "removed",
                   count_of(answer["count"], noun));
        for (const Json& error : answer["errors"])
            report({control::failed, cell(error)});
        if (answer["error_count"] > answer["errors"].size())
            report({control::failed, count_of(answer["error_count"], "error") + " in all"});
    } else {
        query.action == "list" ? print_list(store, answer) : print_one(answer);
    }
    return is_change && answer["error_count"] > 0 ? control::failed : control::done;
}

} // namespace drover::cli
