#include "support/redis.hpp"

#include <array>
#include <list>

#include <netinet/in.h>
#include <poll.h>
#include <sys/un.h>

#include "base/text.hpp"
#include "os/machine.hpp"

namespace e2e {
namespace {

template <class Call>
os::Fd on_loopback(int port, Call call) {
    os::Fd fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
    return call(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? std::move(fd)
                                                                                            : os::Fd();
}

} // namespace

Port::Port() : claim_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    // Below the ephemeral range, where no outgoing connection can take it during a restart.
    for (number = 20'000 + getpid() % 10'000;; ++number) {
        sockaddr_un name{AF_UNIX, {}};
        ("drover-test-port-" + std::to_string(number)).copy(name.sun_path + 1, 50);
        if (on_loopback(number, bind) &&
            bind(claim_.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0)
            return;
    }
}

Redis::Redis(std::string directory, Words options, std::string password)
    : directory_(std::move(directory)), options_(std::move(options)), password_(std::move(password)) {
    start();
}

void Redis::start(const std::string& until) {
    Words words{"redis-server", "--bind", "127.0.0.1",     "--port", std::to_string(port()),
                "--save",       "",       "--requirepass", password_};
    words.insert(words.end(), options_.begin(), options_.end());
    server_ = std::make_unique<Child>(os::Command{.argv = words, .directory = directory_});
    if (!eventually([&] { return contains(server_->text(), until) || server_->has_exited(); }) ||
        server_->has_exited())
        throw std::runtime_error("Redis does not start: " + server_->text());
}

std::string Redis::command(const Words& words) const {
    os::Command command{{"redis-cli", "-h", "127.0.0.1", "-p", std::to_string(port())}};
    command.argv.insert(command.argv.end(), words.begin(), words.end());
    if (!password_.empty())
        command.env["REDISCLI_AUTH"] = password_;
    Child client(command);
    client.wait();
    return std::string(trim(client.text()));
}

long Redis::info(const std::string& label) const {
    return os::number_after(command({"INFO", "everything"}), label).value_or(0);
}

Proxy::Proxy(int first_target) : target(first_target), listener_(on_loopback(port(), bind)) {
    os::check(listen(listener_.get(), 128), "listen");
    thread_ = std::jthread([this](const std::stop_token& stop) { relay(stop); });
}

void Proxy::relay(const std::stop_token& stop) {
    struct Pair {
        std::array<os::Fd, 2> ends;
        int era;
    };
    std::list<Pair> pairs;
    std::vector<char> chunk(1 << 16);
    while (!stop.stop_requested()) {
        std::vector<pollfd> polled{{listener_.get(), POLLIN, 0}};
        for (const auto& pair : pairs) {
            for (const auto& end : pair.ends)
                polled.push_back({pair.era == era_ ? end.get() : -1, POLLIN, 0});
        }
        if (poll(polled.data(), polled.size(), 20) > 0)
            usleep(static_cast<useconds_t>(delay_ms * 1000));
        auto event = polled.begin() + 1;
        pairs.remove_if([&](const Pair& pair) {
            bool closed = false;
            for (std::size_t from = 0; from < 2; ++from) {
                if ((event++)->revents == 0 || pair.era != era_)
                    continue;
                const auto got = read(pair.ends[from].get(), chunk.data(), chunk.size());
                closed = closed || got <= 0 ||
                         send(pair.ends[1 - from].get(), chunk.data(), static_cast<std::size_t>(got),
                              MSG_NOSIGNAL) < 0;
            }
            return closed;
        });
        if (polled[0].revents == 0)
            continue;
        Pair pair{
            {os::Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)), on_loopback(target, connect)},
            era_};
        if (pair.ends[1])
            pairs.push_back(std::move(pair));
    }
}

} // namespace e2e
