#include "web/routes.hpp"

#include <algorithm>

#include "base/archive.hpp"
#include "base/text.hpp"
#include "config/values.hpp"
#include "control/command_table.hpp"
#include "os/sockets/tcp.hpp"
#include "web/read_only.hpp"

namespace drover::web {

static void serialize(Archive& archive, Access& access) {
    archive.field("token", access.token);
    archive.field("read_token", access.read_token);
    archive.field("metrics_token", access.metrics_token);
    archive.field("hosts", access.hosts);
    archive.field("uid", access.uid);
    archive.field("gid", access.gid);
}

namespace {

constexpr const char* json_type = "application/json";
constexpr const char* text_type = "text/plain; charset=utf-8";

std::string value_of(const std::map<std::string, std::string>& values, const std::string& name) {
    return values.contains(name) ? values.at(name) : "";
}

Response error_response(unsigned status, const std::string& why) {
    return {status, json_type, to_line({{"error", why}})};
}

/// Takes as long wherever the first difference is.
bool is_secret(const std::string& given, const std::string& secret) {
    if (secret.empty() || given.size() != secret.size())
        return false;
    int difference = 0;
    for (std::size_t i = 0; i < secret.size(); ++i)
        difference |= given[i] ^ secret[i];
    return difference == 0;
}

std::string bearer_of(const Request& request) {
    const auto header = value_of(request.headers, "authorization");
    return lower(header).starts_with("bearer ") ? std::string(trim(header.substr(7))) : "";
}

std::string host_of(const Request& request) {
    const auto host = lower(value_of(request.headers, "host"));
    return host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
}

/// No other site can make such a name resolve to us.
bool is_own_name(const std::string& host) {
    return host == "localhost" || os::is_ip_address(host);
}

bool is_cross_site(const Request& request, const Access& access) {
    if (const auto site = value_of(request.headers, "sec-fetch-site"); !site.empty())
        return site != "same-origin" && site != "none";
    const auto origin = lower(value_of(request.headers, "origin"));
    const auto authority = origin.substr(std::min(origin.find("://"), origin.size() - 3) + 3);
    // A proxy may put its own Host in place of the browser's.
    return !origin.empty() && authority != lower(value_of(request.headers, "host")) &&
           std::ranges::count(access.hosts, authority.substr(0, authority.find(':'))) == 0;
}

Response asset(const Request& request, bool has_token) {
    static const std::map<std::string, std::string> types{{"html", "text/html; charset=utf-8"},
                                                          {"js", "text/javascript; charset=utf-8"},
                                                          {"css", "text/css; charset=utf-8"},
                                                          {"svg", "image/svg+xml"}};
    const auto name = request.path == "/" ? "index.html" : request.path.substr(1);
    const auto file = std::ranges::find(assets(), name, &EmbeddedFile::name);
    if (file == assets().end())
        return error_response(404, "there is no such page");
    // Without the token the page is a form that asks for it. No file holds anything of this host's.
    return {name == "index.html" && !has_token ? 401U : 200U, types.at(name.substr(name.rfind('.') + 1)),
            std::string(file->content)};
}

std::optional<control::Request> request_for_master(const Request& request, const std::string& name) {
    control::Request command{.command = name, .options = request.query};
    if (request.method == "POST" && !request.body.empty()) {
        try {
            const Json body = parse_flat_object(request.body);
            if (!body.is_object())
                return std::nullopt;
            for (const auto& [key, value] : body.items()) {
                const bool is_unset = value.is_null() || value == false;
                const bool is_flag_off = value == false && (key == "all" || key == "dry_run");
                if (!is_unset)
                    command.options[key] = value.is_string() ? value.get<std::string>() : value.dump();
                else if (control::find_command(name)->unset_is_empty && !is_flag_off)
                    command.options[key] = "";
            }
        } catch (const Json::exception&) {
            return std::nullopt;
        }
    }
    const auto count = [&](const char* key) {
        return static_cast<int>(
            std::clamp(config::parse_integer(command.option(key)).value_or(-1), -1L, 1'000'000L));
    };
    command.target = command.option("target");
    command.min_workers = count("min_workers");
    command.max_workers = count("max_workers");
    return command;
}

unsigned http_status_of(const control::Reply& failure) {
    if (failure.status == control::bad_usage)
        return 400;
    return failure.status == control::no_master ? 503 : 409;
}

Response api(const Request& request, bool is_read_only, const AskMaster& ask) {
    const auto name = request.path.substr(std::string_view("/api/").size());
    if (name == "access")
        return {200, json_type, to_line({{"read_only", is_read_only}})};
    const control::Command* command = control::find_command(name);
    if (!command || (command->http != control::Http::get && command->http != control::Http::post))
        return error_response(404, "there is no such route");
    const std::string method = command->http == control::Http::get ? "GET" : "POST";
    if (request.method != method)
        return error_response(405, "this route takes " + method);
    if (is_read_only && command->http != control::Http::get)
        return error_response(403, "this token is read-only");
    const auto to_master = request_for_master(request, name);
    if (!to_master)
        return error_response(400, "the body must be a JSON object without lists or inner objects");
    // The channel to the master adds an id to it.
    if (control::encode(*to_master).size() > control::request_limit - 100)
        return error_response(413, "the request is too large");
    if (const auto objection = is_read_only ? read_only_objection(*to_master) : ""; !objection.empty())
        return error_response(403, objection);
    auto reply = ask(*to_master);
    if (reply.status != control::done)
        return error_response(http_status_of(reply), reply.text);
    if (is_read_only)
        reply.text = without_arguments(name, reply.text);
    return {200, json_type,
            command->answers_json ? std::move(reply.text) : to_line({{"message", reply.text}})};
}

Response plain(const control::Reply& reply, const char* type) {
    return {reply.status == control::done ? 200U : 503U, type,
            reply.text + (reply.text.ends_with('\n') ? "" : "\n")};
}

} // namespace

std::string encode_access(const Access& access) {
    return to_line(Archive::write(access));
}

Access parse_access(std::string_view line) {
    return Archive::read<Access>(Json::parse(line));
}

Response respond(const Request& request, const Access& access, const AskMaster& ask) {
    const bool is_api = request.path.starts_with("/api/");
    if (!request.path.starts_with('/') || (!is_api && request.method != "GET" && request.method != "HEAD"))
        return error_response(405, "this route takes GET");
    if (request.path == "/healthz")
        return plain(ask({"health"}), text_type);

    const auto host = host_of(request);
    const auto bearer = bearer_of(request);
    const auto opens_pages = [&](const std::string& token) {
        return is_secret(token, access.token) || is_secret(token, access.read_token);
    };
    const bool has_token = opens_pages(bearer);
    const auto* const needs_token = "this needs the token, which `drover dashboard` prints";
    if (request.path == "/metrics") {
        const bool is_proxied = request.headers.contains("x-forwarded-for") ||
                                request.headers.contains("forwarded") ||
                                request.headers.contains("x-real-ip");
        if (!has_token && !is_secret(bearer, access.metrics_token) &&
            (!request.from_loopback || is_proxied || !is_own_name(host)))
            return error_response(401, needs_token);
        return plain(ask({"metrics"}), "text/plain; version=0.0.4; charset=utf-8");
    }
    if (!is_own_name(host) && std::ranges::count(access.hosts, host) == 0)
        return error_response(403, "this host name is not allowed; add it to `http.hosts`");
    if (!is_api)
        return asset(request, has_token || opens_pages(value_of(request.query, "token")));
    if (is_cross_site(request, access))
        return error_response(403, "requests from other sites are refused");
    return has_token ? api(request, is_secret(bearer, access.read_token), ask)
                     : error_response(401, needs_token);
}

} // namespace drover::web
