#include <doctest/doctest.h>

#include "bridge/protocol/redaction.hpp"
#include "workers/running/waiting_on.hpp"

using namespace drover;

TEST_CASE("redaction: a statement keeps its names, and loses each value") {
    using bridge::without_values;
    CHECK(without_values("select * from `t2` where `a` = ? and b = 'x''y' and c in (1, 2.5, 0xff)",
                         "mysql") == "select * from `t2` where `a` = ? and b = ? and c in (?, ?, ?)");
    CHECK(without_values(R"(update t set a = "it\"s", b = 'c\'d' # note)", "mariadb") ==
          "update t set a = ?, b = ?");
    CHECK(without_values(R"(select 'c:\', 'x', E'a\'b', $$y$$, $k$ $$z $k$ from "t" where "a" = "b")",
                         "pgsql") == R"(select ?, ?, E?, ?, ? from "t" where "a" = "b")");
    CHECK(without_values(R"(select "a" from "t" where "t"."a" = "u"."b" and "c" = "x" and "d" in ("y", "z"))",
                         "sqlite") ==
          R"(select "a" from "t" where "t"."a" = "u"."b" and "c" = ? and "d" in (?, ?))");
    CHECK(without_values("select /* token=x */ a\n\t-- key\n from t", "sqlsrv") == "select a from t");
}

TEST_CASE("redaction: a statement that is cut anywhere shows no value") {
    const std::string sql = R"(insert into t values ('Z''Z', "ZZ", 9999, /* Z */ 'Z\\', 'ZZ'))";
    for (const char* driver : {"mysql", "sqlite"}) {
        for (std::size_t length = 0; length <= sql.size(); ++length)
            REQUIRE(bridge::without_values(sql.substr(0, length), driver).find_first_of("Z9") ==
                    std::string::npos);
    }
}

TEST_CASE("redaction: a path keeps its words and short ids, and loses what looks like a key") {
    using bridge::without_secrets;
    CHECK(without_secrets("") == "/");
    for (const char* path : {"/v1/payment_intents/4711/confirm", "/api/getCustomerOrderHistory",
                             "/a/shipping-notifications.json"})
        CHECK(without_secrets(path) == path);
    CHECK(without_secrets("/bot123:AAF/sendMessage") == "/*/sendMessage");
    CHECK(without_secrets("/services/T01/B01/XXXXXXXXXXXXXXXXXXXXXXXX") == "/services/T01/B01/*");
    CHECK(without_secrets("/hooks/5f2b8c1e-77aa-4c1d-9e0f-0123456789ab;x") == "/hooks/*");
    CHECK(without_secrets("/reset/sk_live_a1b2c3d4e5f6") == "/reset/*");
}

TEST_CASE("waiting on: a noted query counts only while the process can still be in it") {
    using State = os::Waiting::State;
    const auto kind = [](const char* driver, const os::Waiting& process,
                         const std::vector<workers::Subprocess>& children) {
        return workers::waiting_on(bridge::Activity{.since = 90, .driver = driver}, process, children,
                                   100)["kind"];
    };
    CHECK(kind("mysql", {State::waits}, {}) == "query");
    CHECK(kind("mysql", {State::unknown}, {}) == "query");
    CHECK(kind("mysql", {State::computes}, {}) == "cpu");
    CHECK(kind("mysql", {State::sleeps, 0.05}, {}) == "sleep");
    CHECK(kind("mysql", {State::waits}, {{.age = 20}}) == "query");
    CHECK(kind("mysql", {State::waits}, {{.age = 5}}) == "subprocess");
    CHECK(kind("sqlite", {State::computes}, {}) == "query");
    CHECK(kind("sqlite", {State::sleeps, 0.1}, {}) == "query");
    CHECK(kind("sqlite", {State::sleeps, 30}, {}) == "sleep");
    CHECK(workers::waiting_on(std::nullopt, {}, {}, 100).is_null());
}
