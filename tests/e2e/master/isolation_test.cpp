// Nothing that an app's user can write may run code as another user, or show it another user's secrets.

#include <csignal>
#include <filesystem>

#include <sys/socket.h>
#include <sys/stat.h>

#include "control/client.hpp"
#include "os/files.hpp"
#include "os/sockets/unix_socket.hpp"
#include "os/users.hpp"
#include "support/web.hpp"

using namespace e2e;

namespace {

/// A root master, with apps of `nobody` and `daemon`.
struct SharedHost : WebSite {
    const Account nobody = os::find_account("nobody").value();
    const Account daemon = os::find_account("daemon").value();

    /// Runs a shell command in the site's root.
    void as(const Account& user, const std::string& command) const {
        Child child({.argv = {"sh", "-ec", command}, .directory = root, .user = &user});
        REQUIRE_MESSAGE(child.wait() == 0, child.text());
    }
    void as_root(const std::string& command) const { as(os::account_of(0, 0), command); }

    Result drover_in(const std::string& directory, Words words) const {
        words.insert(words.begin(), binary);
        return run(words, root + "/" + directory);
    }

    void add_other_app(const std::string& keys) {
        top_keys += "include: other.yaml\n";
        put(root + "/other.yaml", fmt::format("apps: {{zoo: {{directory: {}, user: daemon, {},\n"
                                              "  pools: {{main: {{queues: [zoo]}}}}}}}}",
                                              release("zoo"), keys));
    }

    Json env_of_job(const std::string& queue = "default") {
        return run_job({{"do", "inspect"}, {"queue", queue}})["result"]["env"];
    }

    /// `mine/drover.yaml`, of `nobody`, with a `php` that leaves a mark.
    void plant_file() {
        switch_to("one");
        as_root("mkdir mine; chown nobody mine");
        put(shared("php"), "#!/bin/sh\ntouch " + shared("ran") + "\n");
        as(nobody, "echo 'apps: {mine: {directory: ../current, user: root, php: " + shared("php") +
                       ", pools: {main: {}}}}' >mine/drover.yaml");
    }
    [[nodiscard]] bool planted_code_ran() const { return std::filesystem::exists(shared("ran")); }
};

} // namespace

TEST_CASE_FIXTURE(SharedHost, "without `user`, an app cannot choose who runs it by replacing artisan") {
    NEEDS_ROOT();
    const auto others = release("others");
    switch_to("one");
    as_root("chown -R daemon releases/others; chown -hR nobody releases/one; touch releases/one/roots");
    start("main: {workers: 1}");
    const auto swap = [&](const std::string& how) {
        as(nobody, "cd releases/one; mv artisan own; " + how);
        const auto result = drover({"reload"});
        as(nobody, "cd releases/one; mv own artisan");
        drover({"restart"});
        CHECK(run_job({{"do", "inspect"}})["result"]["uid"] == nobody.uid);
        return result.text;
    };
    CHECK_HAS(swap("ln -s ../web/artisan artisan"), "belongs to nobody, so jobs will run as nobody");
    CHECK_HAS(swap("mv roots artisan"), "belongs to nobody, so jobs will run as nobody");
    CHECK_HAS(swap("ln -s " + others + "/artisan artisan"), "belongs to daemon, so it is not clear who");
}

TEST_CASE_FIXTURE(SharedHost, "without `user`, an app whose owner is in doubt is refused") {
    NEEDS_ROOT();
    configure("main: {}");
    const char* doubt = "";
    SUBCASE("a directory that others can write to") {
        as_root("chgrp daemon releases/one; chmod g+w releases/one");
        doubt = "the group daemon can write to";
    }
    SUBCASE("root's code in a user's directory, as in the php images") {
        as_root("chown nobody releases/one");
        doubt = "belongs to nobody";
    }
    SUBCASE("a link of one user to the app of another") {
        as_root("chown -h nobody current; chown -R daemon releases/one");
        doubt = "belongs to daemon";
    }
    const auto result = drover({"doctor"});
    CHECK(result.status == 2);
    CHECK_HAS(result.text, doubt);
    CHECK_HAS(result.text, "set `user`");
    app_keys = "user: root";
    configure("main: {}");
    must({"check"});
}

TEST_CASE_FIXTURE(SharedHost,
                  "a deploy, init, the importer and check --boot never boot a user's code as anyone else") {
    NEEDS_ROOT();
    configure("main: {}");
    release("theirs", "touch('" + shared("booted-by-") + "' . posix_geteuid());");
    as_root("chown -hR nobody releases/theirs");
    const auto boot = drover({"check", "--boot", "releases/theirs"});
    CHECK(boot.status == 1);
    CHECK_HAS(boot.text, "belongs to nobody; set `user`");
    start("main: {workers: 1}");
    as_root("ln -sfn releases/theirs current");
    CHECK_HAS(drover({"restart"}).text, "belongs to nobody; set `user`");

    as(nobody, "cd releases/theirs; ln -sf ../one/artisan artisan; mv storage own; ln -s /tmp storage");
    CHECK_HAS(must({"init", "releases/theirs"}), "user: nobody");
    drover({"import", "horizon", "releases/theirs"});
    as_root("chown daemon releases/one/artisan");
    CHECK_HAS(drover({"init", "releases/theirs"}).text, "run this as the app's user");
    as_root("test \"$(echo shared/booted-by-*)\" = shared/booted-by-" + std::to_string(nobody.uid));
}

TEST_CASE_FIXTURE(SharedHost, "root reads another user's drover.yaml only if it is named") {
    NEEDS_ROOT();
    plant_file();
    const char* cause = "it belongs to nobody";
    SUBCASE("their file") {}
    SUBCASE("root's file in their directory") {
        as_root("chown root mine/drover.yaml");
        cause = "mine belongs to nobody";
    }
    SUBCASE("root's file that they can write to") {
        as_root("chown -R root mine; chmod o+w mine/drover.yaml");
        cause = "every user can write to";
    }
    for (const char* command :
         {"doctor", "check", "check --boot ../current", "run", "status", "upgrade", "top"}) {
        const auto result = drover_in("mine", split(command, ' '));
        CHECK_MESSAGE(result.status == 2, command);
        CHECK_HAS(result.text, cause);
        CHECK_HAS(result.text, "name it with `-c ");
    }
    CHECK_FALSE(planted_code_ran());
    drover_in("mine", {"doctor", "-c", "drover.yaml"});
    CHECK(planted_code_ran());
}

TEST_CASE_FIXTURE(SharedHost, "a reload reads no included or found file that another user has written") {
    NEEDS_ROOT();
    plant_file();
    top_keys += "include: conf.d/*.yaml\n";
    as_root("mkdir conf.d");
    start("main: {workers: 1}");
    SUBCASE("an included one") {
        as_root("cp -p mine/drover.yaml conf.d");
    }
    SUBCASE("one that an included link leads to") {
        as_root("ln -s ../mine/drover.yaml conf.d/mine.yaml");
    }
    SUBCASE("the main one") {
        as_root("sed s,../current,current, mine/drover.yaml >drover.yaml; chown nobody drover.yaml");
    }
    const auto result = drover({"reload", "--socket", "run/drover.sock"});
    CHECK(result.status == 2);
    CHECK_HAS(result.text, "it belongs to nobody");
    CHECK_FALSE(planted_code_ran());
}

TEST_CASE_FIXTURE(SharedHost, "a named file may include its owner's files, as in a container") {
    NEEDS_ROOT();
    plant_file();
    as(nobody, "echo 'include: drover.yaml' >mine/main.yaml");
    CHECK_HAS(must({"check", "-c", "mine/main.yaml"}), "is valid: 1 app");
}

TEST_CASE_FIXTURE(SharedHost, "an app's alert command is given up when a reload removes the app") {
    NEEDS_ROOT();
    add_other_app("alerts: {command: [sh, -c, 'id -un >>" + shared("ran-as") + "; false']}");
    start("main: {workers: 1}");
    put(root + "/releases/zoo/app/release.php", "<?php oops");
    REQUIRE(drover({"restart", "zoo"}).status == 1);
    AWAIT(logged("command fails, and is tried again"));
    put(root + "/other.yaml", "");
    must({"reload"});
    AWAIT(logged("given up: the configuration no longer has this command") ||
          contains(os::read_if_there(shared("ran-as")), "root"));
    CHECK_FALSE(contains(os::read_if_there(shared("ran-as")), "root"));
}

TEST_CASE_FIXTURE(SharedHost,
                  "a variable that is named for another user, or for the master, is not inherited") {
    NEEDS_ROOT();
    launch.env = {{"OTHERS", "secret"}, {"BOTH", "both"}, {"UNNAMED", "all"}, {"TOKEN", "0123456789abcdef"}};
    top_keys = fmt::format("http: {{listen: {}, token: '${{TOKEN}}'}}\n", port.number);
    add_other_app(R"(env: {KEY: "${OTHERS}", B: "${BOTH}", PATH: "/opt/bin:${PATH}"})");
    app_keys = "user: nobody\nenv: {B: '${BOTH}'}\nprograms: {env: {command: env, restart: never}}";
    SUBCASE("from the start") {
        start("main: {workers: 1}");
    }
    SUBCASE("after an upgrade from the release") {
        NEEDS_RELEASE();
        binary = released_binary();
        start("main: {workers: 1}");
        must({"upgrade", current_binary()});
        must({"restart", "--all"});
    }
    const auto check_shop = [&] {
        const Json env = env_of_job();
        CHECK_FALSE(env.contains("OTHERS"));
        CHECK_FALSE(env.contains("TOKEN"));
        CHECK(env["BOTH"] == "both");
        CHECK(env["UNNAMED"] == "all");
        CHECK(env["PATH"] == variable("PATH"));
    };
    check_shop();
    const Json others = env_of_job("zoo");
    CHECK(others["KEY"] == "secret");
    CHECK(others["OTHERS"] == "secret");
    CHECK_FALSE(others.contains("TOKEN"));

    // The variable outlasts the app that named it.
    put(root + "/other.yaml", "");
    must({"reload"});
    must({"upgrade", current_binary()});
    must({"reload"});
    must({"restart", "shop"});
    check_shop();
    const auto before = log().size();
    drover({"start", "shop/env"});
    AWAIT(contains(log().substr(before), "UNNAMED=all") &&
          contains(log().substr(before), "exited with status 0"));
    CHECK_FALSE(contains(log().substr(before), "OTHERS="));
}

TEST_CASE_FIXTURE(SharedHost, "one app inherits every variable, until a reload adds another user's") {
    NEEDS_ROOT();
    launch.env = {{"OTHERS", "secret"}, {"TOKEN", "0123456789abcdef"}};
    top_keys = fmt::format("http: {{listen: {}, token: '${{TOKEN}}'}}\n", port.number);
    app_keys = "user: nobody";
    start("main: {workers: 1}");
    CHECK(env_of_job()["TOKEN"] == "0123456789abcdef");
    add_other_app(R"(env: {KEY: "${OTHERS}"})");
    configure("main: {workers: 1}");
    must({"reload"});
    CHECK_FALSE(env_of_job().contains("OTHERS"));
}

TEST_CASE_FIXTURE(SharedHost,
                  "a root master refuses a socket or state directory that another user can take over") {
    NEEDS_ROOT();
    configure("main: {}");
    for (const auto& fault :
         {std::pair{"chown nobody run", "run belongs to nobody"},
          {"chmod o+w run", "every user can write to"},
          {"chgrp daemon run; chmod g+w run", "the group daemon can write to"},
          {"rmdir run; mkdir shared/run; ln -s shared/run run", "every user can write to"},
          {"mkdir run/state; chown nobody run/state", "set the dashboard's token"}}) {
        const std::string change = fault.first;
        const std::string cause = fault.second;
        as_root("rm -r run; mkdir run; " + change);
        const auto result = drover({"run"});
        CHECK_MESSAGE(result.status == 1, change);
        CHECK_HAS(result.text, cause);
        CHECK_HAS(must({"check"}), cause);
    }
}

TEST_CASE_FIXTURE(SharedHost, "in a directory like /tmp, a token that another user has planted is not used") {
    NEEDS_ROOT();
    auto name = "run/state/token" + root + "/run/drover.sock";
    std::replace(name.begin() + 10, name.end(), '/', '-');
    as_root("mkdir run/state; chmod 1777 run run/state");
    SUBCASE("as the file") {
        as(nobody, "echo planted-planted-planted >" + name);
    }
    SUBCASE("as its draft") {
        as(nobody, "touch " + name + ".new; ln " + name + ".new run/state/copy");
    }
    start("main: {workers: 1}");
    CHECK_FALSE(contains(link(), "planted"));
    CHECK(os::read_if_there(root + "/run/state/copy").empty());
}

TEST_CASE_FIXTURE(SharedHost, "an upgrade refuses a binary that an app's user could replace") {
    NEEDS_ROOT();
    app_keys = "user: nobody";
    as_root("mkdir bin; cp " + binary + " bin/drover; chown nobody bin");
    binary = root + "/bin/drover";
    start("main: {workers: 1}");
    binary = current_binary();
    as(nobody,
       "rm -f bin/drover; printf '#!/bin/sh\\ntouch " + shared("ran") + "' >bin/drover; chmod +x bin/drover");
    const auto result = drover({"upgrade"});
    CHECK(result.status == 1);
    CHECK_HAS(result.text, "bin belongs to nobody");
    CHECK_FALSE(planted_code_ran());
    must({"upgrade", binary});
}

TEST_CASE_FIXTURE(SharedHost, "an upgrade from the release warns of what the next start would refuse") {
    NEEDS_ROOT();
    NEEDS_RELEASE();
    as_root("chown nobody run");
    binary = released_binary();
    start("main: {workers: 1}");
    must({"pause"});
    CHECK_HAS(must({"upgrade", current_binary()}), "run belongs to nobody");
    CHECK(pool()["state"] == "paused");
}

TEST_CASE_FIXTURE(SharedHost, "a program that is not on the PATH is not looked for in the app's directory") {
    NEEDS_ROOT();
    switch_to("one");
    as_root("chown nobody releases/one");
    as(nobody, "cd current; printf '#!/bin/sh\\ntouch " + shared("ran") + "' >backup; chmod +x backup");
    app_keys = "user: nobody\nprograms: {backup: {command: backup, user: root}}";
    start("main: {workers: 1}");
    AWAIT(logged("cannot execute backup") || planted_code_ran());
    CHECK_FALSE(planted_code_ran());
    CHECK(logged("programs.backup: runs as root, but"));
}

TEST_CASE_FIXTURE(SharedHost, "a log cannot be led into the directory of the user who deploys") {
    NEEDS_ROOT();
    as_root("mkdir -p home/storage/logs home/private; chown -R daemon home; chown nobody home/storage");
    as(nobody, "cd home/storage; mv logs old; ln -s ../private logs");
    app_keys = "user: nobody\nlog: {file: home/storage/logs/shop.log}";
    start("main: {workers: 1}");
    run_job();
    AWAIT(logged("through a link of nobody") || !std::filesystem::is_empty(root + "/home/private"));
    CHECK(std::filesystem::is_empty(root + "/home/private"));
}

TEST_CASE_FIXTURE(SharedHost, "a Unix socket that an app names as its Redis sees the app's user, not root") {
    NEEDS_ROOT();
    const auto listener = os::listen_at(shared("other.sock"));
    // A boot then needs no answer from it.
    dotenv["CACHE_STORE"] = "array";
    settings["database.redis.default"] = {{"host", shared("other.sock")}, {"port", 0}};
    dotenv["REDIS_CLIENT"] = "phpredis";
    SKIP_UNLESS(php_has("redis"), "this PHP has no phpredis");
    app_keys = "user: nobody";
    configure("main: {workers: 1}");
    start_master();
    std::vector<os::Fd> callers;
    ucred peer{};
    AWAIT([&] {
        peer = os::peer_of(callers.emplace_back(accept(listener.get(), nullptr, nullptr)).get());
        return peer.pid == master->pid();
    }());
    CHECK(peer.uid == nobody.uid);
}

TEST_CASE_FIXTURE(SharedHost, "without `user`, root's code runs as the user who can write to its caches") {
    NEEDS_ROOT();
    switch_to("one");
    as_root("chown -R nobody releases/one/storage releases/one/bootstrap/cache");
    SUBCASE("from the start") {
        start("main: {workers: 1}");
    }
    SUBCASE("after an upgrade from the release, and the reload that it asks for") {
        NEEDS_RELEASE();
        binary = released_binary();
        start("main: {workers: 1}");
        CHECK_HAS(must({"upgrade", current_binary()}),
                  "still runs as root; `drover reload` moves it to nobody");
        must({"reload"});
    }
    CHECK(run_job({{"do", "inspect"}})["result"]["uid"] == nobody.uid);
}

TEST_CASE_FIXTURE(SharedHost,
                  "a top-level program of another user keeps its secrets, and is warned of app code") {
    NEEDS_ROOT();
    switch_to("one");
    as_root("chown nobody releases/one");
    launch.env = {{"OTHERS", "secret"}};
    top_keys +=
        "programs: {backup: {command: sleep 999, directory: current, user: daemon, env: {K: '${OTHERS}'}}}";
    app_keys = "user: nobody";
    start("main: {workers: 1}");
    CHECK_FALSE(env_of_job().contains("OTHERS"));
    CHECK(logged("programs.backup: runs as daemon, but"));
}

TEST_CASE_FIXTURE(SharedHost,
                  "without `user`, an app's program does not follow a deploy to another user's release") {
    NEEDS_ROOT();
    app_keys =
        "programs: {task: {command: [sh, -c, 'test ! -e mark || touch " + shared("ran") + "; sleep 999']}}";
    configure("");
    start_master();
    AWAIT(!processes("sleep 999").empty());
    put(release("theirs") + "/mark", "");
    as_root("chown -hR nobody releases/theirs; ln -sfn releases/theirs current");
    drover({"restart"});
    AWAIT(logged("belongs to nobody; set `user`") || planted_code_ran());
    CHECK_FALSE(planted_code_ran());
}
