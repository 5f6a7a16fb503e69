// `drover jobs`: what may go with each action, and the request for it.

#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/jobs/jobs.hpp"
#include "jobs/filter.hpp"

namespace drover::cli {
namespace {

enum class Operands { none, one_id, one_file, ids_or_all };

struct JobAction {
    std::string word;
    Operands operands;
    std::set<std::string> options; ///< Beside the filters, `--app` and `--json`.
};

const std::vector<JobAction>& job_actions() {
    static const std::vector<JobAction> actions{
        {"list", Operands::none, {"--limit", "--before"}},
        {"count", Operands::none, {"--by"}},
        {"show", Operands::one_id, {}},
        {"delete", Operands::ids_or_all, {"--all", "--dry-run", "--yes"}},
        {"move", Operands::ids_or_all, {"--all", "--dry-run", "--yes", "--to"}},
        {"run-now", Operands::ids_or_all, {"--all", "--dry-run", "--yes"}},
        {"restore", Operands::one_file, {"--dry-run", "--yes"}},
        {"cancel", Operands::one_id, {"--yes"}},
    };
    return actions;
}

/// An option that is ignored could widen a deletion.
std::string fault_in_options(const Invocation& invocation, const JobAction& action) {
    for (const char* option : {"--limit", "--before", "--by", "--all", "--dry-run", "--yes", "--to"}) {
        if (invocation.has(option) && !action.options.contains(option))
            return fmt::format("{} does not go with {}", option, action.word);
    }
    const bool has_filters = !filters_of(invocation).empty() || invocation.has("--state");
    if (has_filters && action.operands != Operands::none && !invocation.has("--all"))
        return action.operands == Operands::ids_or_all
                   ? fmt::format("to {} all that match the filters, pass --all and no ids", action.word)
                   : fmt::format("filters do not go with {}", action.word);
    if (action.word == "move" && !invocation.has("--to"))
        return "name the queue with --to";
    return "";
}

std::string fault_in_operands(const Invocation& invocation, const JobAction& action) {
    const auto operands = invocation.list("ID");
    switch (action.operands) {
    case Operands::none:
        return operands.empty() ? ""
                                : action.word + " takes no further word; to name an app, use --app, and to "
                                                "see one job, use `drover jobs show ID`";
    case Operands::one_id:
        return operands.size() == 1 ? "" : "name one id";
    case Operands::one_file:
        return operands.size() == 1 ? "" : "name one file to restore; `drover jobs delete` printed its path";
    case Operands::ids_or_all:
        break;
    }
    return operands.empty() == invocation.has("--all") ? "" : "name ids, or pass --all";
}

/// A name that is no file here may be one in the master's own directory.
std::string path_for_master(const std::string& name) {
    std::error_code unreadable;
    const bool is_local = name.find('/') != std::string::npos || std::filesystem::exists(name, unreadable);
    return is_local ? std::filesystem::absolute(name).lexically_normal().string() : name;
}

control::Request request_for(const Invocation& invocation, const JobAction& action) {
    control::Request request{.command = "jobs-" + action.word,
                             .target = invocation.text("--app"),
                             .options = filters_of(invocation)};
    for (const std::string name : {"state", "limit", "before", "by", "to"}) {
        if (invocation.has("--" + name))
            request.options[name] = invocation.text("--" + name);
    }
    if (invocation.has("--all"))
        request.options["all"] = "true";
    else if (action.operands == Operands::one_file)
        request.options["file"] = path_for_master(invocation.text("ID"));
    else if (action.operands != Operands::none)
        request.options["ids"] = join(invocation.list("ID"), ",");
    return request;
}

int ask_about_jobs(const Invocation& invocation, const std::string& action, const control::Request& request) {
    const auto reply = ask_master(invocation, request);
    if (reply.status != control::done || invocation.has("--json"))
        return report(reply);
    const Json answer = Json::parse(reply.text);
    if (action == "list")
        print_jobs(answer, invocation.has("--error") ? "ended" : lower(invocation.text("--state")));
    else if (action == "count")
        print_counts(answer);
    else if (action == "show")
        report({control::done, join(describe_job(answer), "\n")});
    else
        report({control::done, answer.at("message")});
    print_problems(answer);
    return control::done;
}

} // namespace

std::map<std::string, std::string> filters_of(const Invocation& invocation) {
    std::map<std::string, std::string> filters;
    for (const std::string name : jobs::filter_names) {
        if (invocation.has("--" + name))
            filters[name] = invocation.text("--" + name);
    }
    return filters;
}

int find_or_change_jobs(const Invocation& invocation) {
    const auto word = invocation.text("ACTION", "list");
    const auto action = std::ranges::find(job_actions(), word, &JobAction::word);
    if (action == job_actions().end()) {
        std::vector<std::string> words;
        std::ranges::transform(job_actions(), std::back_inserter(words), &JobAction::word);
        return report({control::bad_usage, fmt::format("`{}` is not one of {}; to name an app, use --app",
                                                       word, join(words, ", "))});
    }
    for (const auto& fault :
         {fault_in_options(invocation, *action), fault_in_operands(invocation, *action)}) {
        if (!fault.empty())
            return report({control::bad_usage, fault});
    }
    const auto request = request_for(invocation, *action);
    // A change adds a token and a flag.
    if (control::encode(request).size() > control::request_limit - 100)
        return report(
            {control::bad_usage, "too many ids for one command; pass up to 200, or use --all with filters"});
    if (action->options.contains("--dry-run"))
        return change_jobs(invocation, word, request);
    return ask_about_jobs(invocation, word, request);
}

} // namespace drover::cli
