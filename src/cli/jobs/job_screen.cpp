#include "cli/jobs/job_screen.hpp"

#include "base/text.hpp"
#include "cli/jobs/jobs.hpp"
#include "cli/terminal/table.hpp"

namespace drover::cli {

/// To read the arguments boots the app, so the whole job is asked for only at first, and once its attempt has
/// ended.
void JobScreen::refresh() {
    control::Request request{.command = "jobs-show", .target = job_.app, .options = {{"ids", job_.id}}};
    if (shown_.is_object()) {
        if (shown_["state"] != "running")
            return;
        auto brief = request;
        brief.options["brief"] = "true";
        Json now = Json::parse(ask_(brief).text, nullptr, false);
        if (now.is_object() && now["state"] == "running" && now["attempt"] == shown_["attempt"]) {
            now.erase("attempts");
            now.erase("problems");
            return shown_.update(now);
        }
    }
    const auto reply = ask_(request);
    shown_ = reply.status == control::done ? Json::parse(reply.text) : Json::object();
    error_ = reply.status == control::done ? "" : reply.text;
}

std::vector<std::string> JobScreen::render(std::size_t width, std::size_t height) {
    refresh();
    auto lines = error_.empty() ? describe_job(shown_) : split(printable_lines(error_), '\n');
    for (const Json& problem : shown_.value("problems", Json::array()))
        lines.insert(lines.begin(), "! " + cell(problem));
    lines.insert(lines.begin(), {"Esc goes back; q quits", ""});
    lines.resize(std::min(lines.size(), height));
    for (auto& line : lines)
        line = clip(line, width);
    return lines;
}

} // namespace drover::cli
