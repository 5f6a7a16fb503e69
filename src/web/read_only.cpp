#include "web/read_only.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"

namespace drover::web {
namespace {

bool is_uuid(const std::string& text) {
    constexpr std::string_view form = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    const auto fits = [](unsigned char c, char wanted) {
        return wanted == '-' ? c == '-' : std::isxdigit(c) != 0;
    };
    return std::ranges::equal(text, form, fits);
}

/// PHP writes the start of each argument into a frame: `#0 /app/Pay.php(12): Card->charge('4111 1111 1111
/// ...')`.
std::string without_values_in_frames(const std::string& exception) {
    auto lines = split(exception, '\n');
    for (auto& line : lines) {
        const auto call = line.starts_with('#') ? line.find(": ") : std::string::npos;
        const auto values = line.find('(', call);
        if (values != std::string::npos)
            line.replace(values, std::string::npos, "()");
    }
    return join(lines, "\n");
}

} // namespace

std::string read_only_objection(const control::Request& request) {
    const bool is_about_jobs = request.command.starts_with("jobs-") || request.command.starts_with("failed-");
    // The history holds no arguments, and a whole id cannot be guessed at letter by letter.
    const bool is_history = request.command.starts_with("jobs-") && request.option("state") == "ended";
    const auto search = request.option("search");
    if (is_about_jobs && !is_history && !search.empty() && !is_uuid(search))
        return "this token cannot search in jobs' arguments; filter by class, queue, tag or error";
    return "";
}

std::string without_arguments(const std::string& command, const std::string& answer) {
    if (command != "jobs-show" && command != "failed-show")
        return answer;
    constexpr int depth = 8;
    // The app has written it, so it may be anything.
    Json job = Json::accept(answer) ? parse_shallow(answer, depth) : Json();
    if (!job.is_object())
        return "null";
    for (const char* key : {"arguments", "payload"}) {
        if (job.contains(key))
            job[key] = nullptr;
    }
    if (const auto exception = job.find("exception"); exception != job.end() && exception->is_string())
        *exception = without_values_in_frames(*exception);
    return to_line(job);
}

} // namespace drover::web
