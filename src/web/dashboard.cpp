#include "web/dashboard.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include "base/text.hpp"
#include "master/commands/targets.hpp"
#include "os/files.hpp"
#include "os/paths/state_files.hpp"
#include "os/sockets/tcp.hpp"
#include "policy/workers/reports.hpp"
#include "web/routes.hpp"

namespace drover::master {
namespace {

constexpr std::size_t unsent_limit = 64 << 20;

} // namespace

Dashboard::Dashboard(Context& context, Ask ask)
    : context_(context), ask_(std::move(ask)), retry_(context.loop, [this] { start(); }) {}

void Dashboard::configure(const config::Http& settings, os::Fd listener) {
    if (settings == settings_ && problem_.empty())
        return;
    child_.reset();
    channel_.reset();
    retry_.stop();
    problem_.clear();
    if (std::tie(settings.address, settings.port) != std::tie(settings_.address, settings_.port)) {
        // The child's copy may outlive this one for a moment, and would keep the port.
        shutdown(listener_.get(), SHUT_RDWR);
        listener_ = std::move(listener);
    }
    settings_ = settings;
    if (settings_.port != 0)
        start();
}

void Dashboard::find_token() {
    if (!settings_.token.empty() || !own_token.empty())
        return;
    const auto file = context_.settings.state_file("token", "");
    own_token = make_token();
    try {
        const std::string kept(trim(read_state_file(file)));
        if (kept.size() >= config::least_token_length)
            own_token = kept;
        else
            write_state_file(file, own_token, 0600);
    } catch (const std::system_error& error) {
        context_.note(
            Level::warning,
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
        channel_ = std::make_shared<os::Stream>(context_.loop, os::Fd(ends[0]), [this] { hear(); });
        // It gives up root itself, so that no other process of its user can ever look into it.
        auto command = own_command({web::serve_command}, theirs.get());
        command.extra = listener_.get();
        child_ = std::make_unique<Errand>(
            context_, command, 0, [this](const auto& failure) { failed("the web server " + failure); });
        channel_->send(web::encode_access({settings_.token.empty() ? own_token : settings_.token,
                                           settings_.metrics_token, settings_.hosts, settings_.user.uid,
                                           settings_.user.gid}));
        if (failures_ == 0)
            problem_.clear();
    } catch (const std::system_error& error) {
        failed(std::string("cannot ") + error.what());
    }
}

void Dashboard::hear() {
    channel_->fill();
    while (const auto line = channel_->next_line()) {
        failures_ = 0;
        problem_.clear();
        if (line->empty())
            continue; // it serves
        const auto request =
            line->size() <= control::request_limit ? control::parse_request(*line) : std::nullopt;
        if (!request || !web::method_for(request->command) || channel_->unsent() > unsent_limit)
            return failed("the web server broke its channel");
        ask_(*request,
             [channel = std::weak_ptr(channel_), ticket = request->option("ticket")](const auto& reply) {
                 if (const auto open = channel.lock())
                     open->send(ticket + " " + control::encode(reply));
             });
    }
    if (channel_->unread().size() > control::request_limit)
        failed("the web server broke its channel");
}

void Dashboard::failed(const std::string& why) {
    child_.reset();
    channel_.reset();
    if (std::exchange(problem_, why) != why)
        context_.note(Level::error, "no dashboard, trying again: " + why);
    retry_.start(policy::backoff(++failures_));
}

std::string Dashboard::link() const {
    if (settings_.port == 0)
        throw Refusal(control::failed,
                      "the dashboard is off; add `http: {listen: 127.0.0.1:9750}` to the file, and reload");
    if (!problem_.empty())
        throw Refusal(control::failed, problem_);
    const auto& address = settings_.address;
    const auto host = address == "0.0.0.0" || address == "::"  ? "127.0.0.1"
                      : address.find(':') == std::string::npos ? address
                                                               : "[" + address + "]";
    return fmt::format("http://{}:{}/?token={}", host, settings_.port,
                       settings_.token.empty() ? own_token : settings_.token);
}

} // namespace drover::master
