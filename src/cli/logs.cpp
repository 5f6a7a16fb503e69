#include <thread>

#include "base/json.hpp"
#include "cli/commands.hpp"

namespace drover::cli {

int logs(const Invocation& invocation) {
    const auto ask = connect(invocation);
    auto request = invocation.request();
    request.options = {{"lines", invocation.text("--lines", "100")},
                       {"format", invocation.has("--json") ? "json" : "text"}};
    while (true) {
        auto reply = ask(request);
        // An upgrade closes the connections that it finds.
        if (reply.status == control::failed && request.options.contains("after"))
            reply = ask(request);
        if (reply.status != control::done)
            return report(reply);
        const Json news = Json::parse(reply.text);
        if (news["missed"])
            report({control::failed,
                    "(some lines are left out here, because the log grew faster than it was read)"});
        if (std::fputs(news["lines"].get<std::string>().c_str(), stdout) < 0 || std::fflush(stdout) != 0)
            return control::failed;
        if (!invocation.has("--follow"))
            return control::done;
        request.options.erase("lines");
        request.options["after"] = news["last"].dump();
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
}

} // namespace drover::cli
