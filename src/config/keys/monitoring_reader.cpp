#include "config/keys/monitoring_reader.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "config/keys/common_keys.hpp"
#include "config/keys/program_reader.hpp"
#include "config/values.hpp"
#include "os/files.hpp"
#include "os/sockets/tcp.hpp"
#include "os/users.hpp"

namespace drover::config {
namespace {

bool has_only(const std::string& text, std::string_view others) {
    return std::ranges::all_of(text, [&](unsigned char c) {
        return (c < 128 && std::isalnum(c) != 0) ||
               others.find(static_cast<char>(c)) != std::string_view::npos;
    });
}

void read_listen(const Field& field, Http& into) {
    std::string text;
    if (!field.text(text))
        return;
    const auto colon = text.rfind(':');
    auto address = colon == std::string::npos ? "localhost" : lower(text.substr(0, colon));
    if (address.starts_with('[') && address.ends_with(']'))
        address = address.substr(1, address.size() - 2);
    const long port = parse_integer(text.substr(colon + 1)).value_or(0);
    into.address = address == "localhost" ? "127.0.0.1" : address;
    into.port = static_cast<int>(std::clamp(port, 0L, 65535L));
    if (port == 0 || port != into.port || !os::is_ip_address(into.address))
        field.error(fmt::format("expected an IP address and a port, as in 127.0.0.1:9750, not `{}`", text));
}

void read_token(const Field* field, std::string& into) {
    if (field && field->text(into) &&
        (into.size() < least_token_length || into.size() > 200 || !has_only(into, "-_.~")))
        field->error(
            "a token must have 16 to 200 letters, digits or `-_.~`; `openssl rand -hex 16` makes one");
}

} // namespace

void read_http(const Field& field, Http& into) {
    if (!field.expect_map("{listen: 127.0.0.1:9750}"))
        return;
    const Section section(field, {"listen", "token", "read_token", "metrics_token", "hosts", "user"},
                          {{"port", "did you mean `listen`?"}});
    if (const auto* f = section.find("listen"))
        read_listen(*f, into);
    else
        field.error("has no `listen`; add one, as in `listen: 127.0.0.1:9750`");
    read_token(section.find("token"), into.token);
    read_token(section.find("metrics_token"), into.metrics_token);
    const auto* for_reading = section.find("read_token");
    read_token(for_reading, into.read_token);
    if (for_reading && !into.read_token.empty() &&
        (into.read_token == into.token || into.read_token == into.metrics_token))
        for_reading->error("is the same as another token; give each token its own value");
    const auto* hosts = section.find("hosts");
    for (const auto& item : hosts ? hosts->items() : std::vector<Field>()) {
        if (std::string name; item.text(name) && !has_only(into.hosts.emplace_back(lower(name)), "-_."))
            item.error("expected a host name without scheme or port, as in queues.example.com");
    }
    into.user = os::find_account("nobody").value_or(Account{"nobody", 65534, 65534});
    if (const auto* f = section.find("user")) {
        read_user(*f, into.user, "nobody");
        if (into.user.uid == 0)
            f->error("the dashboard never runs as root; name another user, or remove the key");
    }
}

void read_alerts(const Field& field, Alerts& into) {
    if (!field.expect_map("{webhook: URL}"))
        return;
    const Section section(field, {"webhook", "command", "min_failures"},
                          {{"slack", "did you mean `webhook`?"},
                           {"max_wait", "it belongs to a pool or a queue"},
                           {"max_backlog", "it belongs to a pool or a queue"}});
    if (const auto* f = section.find("webhook"); f && f->text(into.webhook)) {
        const auto url = lower(into.webhook);
        if ((!url.starts_with("https://") && !url.starts_with("http://")) || printable(url) != url ||
            url.find_first_of(" \t") != std::string::npos)
            f->error("expected a URL that starts with https:// or http://, and has no space");
        else if (!os::find_program("curl", {}, "/"))
            f->warn("webhooks are sent by `curl`, which is not installed; install it");
    }
    if (const auto* f = section.find("command"))
        read_command(*f, into.command);
    if (const auto* f = section.find("min_failures"))
        f->integer(into.min_failures, 0, 1'000'000'000);
}

void read_history(const Field& field, History& into) {
    if (field.node().kind == Node::Kind::scalar) {
        field.boolean(into.enabled);
        return;
    }
    if (!field.expect_map("{keep: 7d, max_size: 1G}"))
        return;
    const Section section(field, {"keep", "max_size"});
    if (const auto* f = section.find("keep"); f && f->duration(into.keep) && into.keep < 1)
        f->error("must be at least 1s; to keep no history, write `history: false`");
    if (const auto* f = section.find("max_size"); f && f->size(into.max_size) && into.max_size < megabyte)
        f->error("must be at least 1M; to keep no history, write `history: false`");
}

void read_prune(const Field& field, Prune& into) {
    if (!field.expect_map("{failed: 7d, batches: 2d}"))
        return;
    const Section section(field, {"failed", "batches"});
    for (const auto& [key, age] : {std::pair{"failed", &into.failed}, {"batches", &into.batches}}) {
        if (const auto* f = section.find(key); f && f->duration(*age) && std::fmod(*age, 3600) != 0)
            f->error("Laravel prunes by whole hours; write it as 48h or 7d");
    }
}

} // namespace drover::config
