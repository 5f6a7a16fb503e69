#include "telemetry/alerts/alert_sender.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "bridge/command.hpp"
#include "os/clock.hpp"
#include "os/users.hpp"

namespace drover::master {
namespace {

constexpr std::size_t waiting_limit = 1000;
constexpr int try_limit = 8;
constexpr Seconds try_timeout = 30;

std::string escaped(std::string_view text, const std::map<char, std::string_view>& escapes) {
    std::string result;
    for (const char c : text)
        result += escapes.contains(c) ? escapes.at(c) : std::string_view(&c, 1);
    return result;
}

/// A line of curl's configuration. The URL is a secret, and so stays out of argv.
std::string curl_option(const char* name, const std::string& value) {
    return fmt::format("{} = \"{}\"\n", name, escaped(value, {{'\\', "\\\\"}, {'"', "\\\""}}));
}

} // namespace

AlertSender::AlertSender(Context& context, std::string app, std::string webhook,
                         std::vector<std::string> command)
    : context_(context), app_(std::move(app)), webhook_(std::move(webhook)), command_(std::move(command)),
      retry_(context.loop, [this] { start(); }) {}

void AlertSender::send(const policy::Notice& notice) {
    if (waiting_.size() >= waiting_limit)
        return context_.note(
            {Level::error, app_, "", 0, "an alert is dropped, since its receiver is far behind"});
    const auto& alert = notice.alert;
    const auto message = notice.firing ? printable_lines(alert.text)
                                       : "over, after " + format_duration(alert.last_true - alert.since);
    const auto host = os::host_name();
    const auto text = fmt::format("{}: {} for {} on {}: {}", notice.firing ? "Alert" : "Resolved", alert.kind,
                                  alert.subject, host, message);
    // In Slack, angle brackets would make a link or a mention.
    waiting_.push_back(
        {{"text", command_.empty() ? escaped(text, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}}) : text},
         {"state", notice.firing ? "firing" : "resolved"},
         {"kind", alert.kind},
         {"app", alert.app},
         {"subject", alert.subject},
         {"message", message},
         {"host", host},
         {"time", telemetry::format_time(os::unix_time())}});
    if (waiting_.size() == 1)
        retry_.start(0);
}

std::optional<config::Launch> AlertSender::find_launch() const {
    if (app_.empty() || command_.empty())
        return config::Launch{"/", os::account_of(geteuid(), getegid())};
    const auto found = context_.host.apps.find(app_);
    if (found == context_.host.apps.end())
        return std::nullopt;
    const policy::App& app = found->second;
    if (app.config.alerts.command != command_)
        return std::nullopt;
    // The command is the file's. A reload that changed the user may have been refused, or be under way.
    return app.current.launch.user.uid == app.config.launch.user.uid ? app.current.launch : app.config.launch;
}

void AlertSender::start() {
    const auto body = Json(waiting_.front()).dump(-1, ' ', true, Json::error_handler_t::replace);
    const auto found = find_launch();
    if (!found) {
        context_.note(
            {Level::warning, app_, "", 0,
             count_of(std::ssize(waiting_), "alert") + " given up: the file no longer has this command"});
        waiting_.clear();
        return;
    }
    const config::Launch& launch = *found;
    os::Command command{command_, bridge::environment_for(launch, make_token()), launch.directory,
                        &launch.user};
    auto input = body + '\n';
    if (command_.empty()) {
        command.argv = {"curl",       "-q",           "--silent",  "--show-error",      "--fail",
                        "--globoff",  "--output",     "/dev/null", "--connect-timeout", "10",
                        "--location", "--max-redirs", "0",         "--config",          "-"};
        input = curl_option("url", webhook_) + curl_option("header", "Content-Type: application/json") +
                curl_option("data-raw", body);
    } else {
        for (auto [name, value] : waiting_.front()) {
            std::string variable = name;
            std::ranges::transform(name, variable.begin(), [](unsigned char c) { return std::toupper(c); });
            command.env["DROVER_ALERT_" + variable] = value;
        }
    }
    try {
        const auto file = memory_file(input);
        command.input = file.get();
        errand_ = std::make_unique<Errand>(context_, command, try_timeout,
                                           [this](const auto& failure) { ended(failure); });
    } catch (const std::system_error& error) {
        ended(std::string("cannot ") + error.what());
    }
}

void AlertSender::ended(const std::string& failure) {
    errand_.reset();
    const bool again = !failure.empty() && ++tries_ < try_limit;
    if (!failure.empty() && (tries_ == 1 || !again))
        context_.note(
            {Level::error, app_, "", 0,
             fmt::format("the alerts' {} fails, and {}: {}", command_.empty() ? "webhook" : "command",
                         again ? "is tried again" : "one is given up", failure)});
    if (again)
        return retry_.start(1 << (tries_ - 1));
    tries_ = 0;
    waiting_.pop_front();
    if (!waiting_.empty())
        retry_.start(0);
}

} // namespace drover::master
