#include "telemetry/alerts/alert_sender.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "config/environment.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/random.hpp"
#include "os/users.hpp"

namespace drover::telemetry {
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

/// In Slack, angle brackets would make a link or a mention.
std::string escaped_for_slack(std::string_view text) {
    return escaped(text, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}});
}

/// A line of curl's configuration. The URL is a secret, and so stays out of argv.
std::string curl_option(const char* name, const std::string& value) {
    return fmt::format("{} = \"{}\"\n", name, escaped(value, {{'\\', "\\\\"}, {'"', "\\\""}}));
}

std::string variable_for(std::string field) {
    std::ranges::transform(field, field.begin(), [](unsigned char c) { return std::toupper(c); });
    return "DROVER_ALERT_" + field;
}

} // namespace

AlertSender::AlertSender(AlertReceiver receiver, const policy::Host& host, EventLog& events,
                         os::Reaper& reaper)
    : receiver_(std::move(receiver)), host_(host), events_(events), reaper_(reaper),
      retry_(reaper.loop(), [this] { start(); }) {}

void AlertSender::send(const policy::Notice& notice) {
    if (waiting_.size() >= waiting_limit)
        return events_.add(Level::error, {receiver_.app},
                           "an alert is dropped, since its receiver is far behind");
    const auto& alert = notice.alert;
    const auto message = notice.firing ? printable_lines(alert.text)
                                       : "over, after " + format_duration(alert.last_true - alert.since);
    const auto host = os::host_name();
    const auto text = fmt::format("{}: {} for {} on {}: {}", notice.firing ? "Alert" : "Resolved",
                                  name_of(alert.kind), alert.subject, host, message);
    waiting_.push_back({{"text", receiver_.is_webhook() ? escaped_for_slack(text) : text},
                        {"state", notice.firing ? "firing" : "resolved"},
                        {"kind", name_of(alert.kind)},
                        {"app", alert.app},
                        {"subject", alert.subject},
                        {"message", message},
                        {"host", host},
                        {"time", format_time(os::unix_time())}});
    if (waiting_.size() == 1)
        retry_.start(0);
}

std::optional<config::Launch> AlertSender::find_launch() const {
    if (receiver_.app.empty() || receiver_.is_webhook())
        return config::Launch{"/", os::account_of(geteuid(), getegid())};
    const auto found = host_.apps.find(receiver_.app);
    if (found == host_.apps.end())
        return std::nullopt;
    const policy::App& app = found->second;
    if (app.config.alerts.command != receiver_.command)
        return std::nullopt;
    // The command comes from the file, so it runs as the file's user, even if the reload that changed the
    // user was refused or is still under way.
    return app.current.launch.user.uid == app.config.launch.user.uid ? app.current.launch : app.config.launch;
}

void AlertSender::start() {
    const auto launch = find_launch();
    if (!launch) {
        events_.add(Level::warning, {receiver_.app},
                    count_of(std::ssize(waiting_), "alert") +
                        " given up: the configuration no longer has this command");
        waiting_.clear();
        return;
    }
    os::Command command{receiver_.command, config::environment_for(*launch, os::random_token()),
                        launch->directory, &launch->user};
    const auto body = to_ascii(waiting_.front());
    auto input = body + '\n';
    if (receiver_.is_webhook()) {
        command.argv = {"curl",       "-q",           "--silent",  "--show-error",      "--fail",
                        "--globoff",  "--output",     "/dev/null", "--connect-timeout", "10",
                        "--location", "--max-redirs", "0",         "--config",          "-"};
        input = curl_option("url", receiver_.webhook) +
                curl_option("header", "Content-Type: application/json") + curl_option("data-raw", body);
    } else {
        for (const auto& [field, value] : waiting_.front())
            command.env[variable_for(field)] = value;
    }
    try {
        const auto file = os::memory_file(input);
        command.input = file.get();
        const auto on_exit = [this](const os::Exit& exit) { ended(exit.failure()); };
        child_.emplace(reaper_, command, os::Child::Options{.on_exit = on_exit, .time_limit = try_timeout});
    } catch (const std::system_error& error) {
        ended(std::string("cannot ") + error.what());
    }
}

void AlertSender::ended(const std::string& failure) {
    child_.reset();
    if (!failure.empty()) {
        ++tries_;
        const bool tries_again = tries_ < try_limit;
        if (tries_ == 1 || !tries_again)
            events_.add(Level::error, {receiver_.app},
                        fmt::format("the alerts' {} fails, and {}: {}",
                                    receiver_.is_webhook() ? "webhook" : "command",
                                    tries_again ? "is tried again" : "one is given up", failure));
        if (tries_again)
            return retry_.start(1 << (tries_ - 1));
    }
    tries_ = 0;
    waiting_.pop_front();
    if (!waiting_.empty())
        retry_.start(0);
}

} // namespace drover::telemetry
