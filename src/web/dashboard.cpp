#include "web/dashboard.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include "base/backoff.hpp"
#include "base/text.hpp"
#include "control/command_table.hpp"
#include "os/random.hpp"
#include "os/sockets/tcp.hpp"
#include "web/master_channel.hpp"
#include "web/routes.hpp"

namespace drover::web {
namespace {

constexpr std::size_t unsent_limit = 64 << 20;

/// Nothing for a line that the web server cannot have sent.
std::optional<control::Request> request_in(std::string_view line) {
    auto request = line.size() <= control::request_limit ? control::parse_request(line) : std::nullopt;
    const control::Command* command = request ? control::find_command(request->command) : nullptr;
    return command && command->http != control::Http::none ? std::move(request) : std::nullopt;
}

std::string host_for_link(const std::string& address) {
    if (address == "0.0.0.0" || address == "::")
        return "127.0.0.1";
    return address.find(':') == std::string::npos ? address : "[" + address + "]";
}

} // namespace

Dashboard::Dashboard(telemetry::EventLog& events, os::Reaper& reaper, const os::StateFiles& state_files,
                     Ask ask)
    : events_(events), reaper_(reaper), token_file_(state_files.path_of("token", "")), ask_(std::move(ask)),
      retry_(reaper.loop(), [this] { start(); }) {}

bool Dashboard::configure(const config::Http& settings) {
    const bool changed = settings != settings_;
    if (!changed && problem_.empty())
        return false;
    child_.reset();
    channel_.reset();
    retry_.stop();
    problem_.clear();
    if (settings.address != settings_.address || settings.port != settings_.port) {
        // The child's copy may outlive this one for a moment, and would keep the port.
        shutdown(listener_.get(), SHUT_RDWR);
        listener_ = {};
    }
    settings_ = settings;
    if (settings_.port != 0)
        start();
    return changed;
}

void Dashboard::restore(const Saved& saved) {
    settings_ = saved.settings;
    own_token_ = saved.own_token;
    listener_ = os::inherit(saved.listener);
    if (settings_.port != 0)
        start();
}

void Dashboard::find_token() {
    // An operator may have made the link that people already have into the `read_token`.
    if (!token().empty() && token() != settings_.read_token)
        return;
    own_token_ = os::random_token();
    try {
        const std::string kept(trim(os::read_state_file(token_file_)));
        if (kept.size() >= config::least_token_length && kept != settings_.read_token)
            own_token_ = kept;
        else
            os::write_state_file(token_file_, own_token_, 0600);
    } catch (const std::system_error& error) {
        events_.add(
            Level::warning, {},
            fmt::format("the dashboard's link lasts only as long as this master: cannot {}", error.what()));
    }
}

void Dashboard::start() {
    try {
        find_token();
        if (!listener_)
            listener_ = os::listen_tcp(settings_.address, settings_.port);
        std::array<int, 2> ends{};
        os::check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
        const os::Fd theirs(ends[1]);
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        channel_ = std::make_shared<os::Stream>(reaper_.loop(), os::Fd(ends[0]), [this] { read_requests(); });
        awaited_ = std::make_shared<std::set<std::string>>();
        // It starts as root and gives that up itself. No other process of its new user can then look into it.
        auto command = os::own_command({"serve-dashboard"}, theirs.get());
        command.extra = listener_.get();
        const auto on_exit = [this](const os::Exit& exit) { failed("the web server " + exit.failure()); };
        child_.emplace(reaper_, command, os::Child::Options{.on_exit = on_exit});
        channel_->send(encode_access({token(), settings_.read_token, settings_.metrics_token, settings_.hosts,
                                      settings_.user.uid, settings_.user.gid}));
        if (failures_ == 0)
            problem_.clear();
    } catch (const std::system_error& error) {
        failed(std::string("cannot ") + error.what());
    }
}

void Dashboard::read_requests() {
    channel_->fill();
    while (const auto line = channel_->next_line()) {
        failures_ = 0;
        problem_.clear();
        // An empty line only says that the server is up.
        if (line->empty())
            continue;
        if (line->starts_with(abandoned_mark)) {
            awaited_->erase(std::string(line->substr(1)));
            continue;
        }
        const auto request = request_in(*line);
        if (!request || channel_->unsent() > unsent_limit)
            return failed("the web server sent an invalid message");
        pass_on(*request);
    }
    if (channel_->unread().size() > control::request_limit)
        failed("the web server sent an invalid message");
}

void Dashboard::pass_on(const control::Request& request) {
    const auto id = request.option("request_id");
    const bool only_reads = control::find_command(request.command)->http == control::Http::get;
    if (only_reads)
        awaited_->insert(id);
    const auto answer = [channel = std::weak_ptr(channel_), awaited = awaited_,
                         id](const control::Reply& reply) {
        awaited->erase(id);
        if (const auto open = channel.lock())
            open->send(id + " " + control::encode(reply));
    };
    ask_(request, answer,
         [only_reads, awaited = awaited_, id] { return !only_reads || awaited->contains(id); });
}

void Dashboard::failed(const std::string& why) {
    child_.reset();
    channel_.reset();
    if (problem_ != why)
        events_.add(Level::error, {}, "no dashboard, trying again: " + why);
    problem_ = why;
    ++failures_;
    retry_.start(backoff(failures_));
}

std::string Dashboard::link() const {
    if (settings_.port == 0)
        throw control::CommandError(control::failed,
                                    "the dashboard is off; add `http: {listen: 127.0.0.1:9750}` to the "
                                    "configuration file, and run `drover reload`");
    if (!problem_.empty())
        throw control::CommandError(control::failed, problem_);
    return fmt::format("http://{}:{}/?token={}", host_for_link(settings_.address), settings_.port, token());
}

} // namespace drover::web
