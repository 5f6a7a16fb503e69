// The file as YAML: anchors, encodings, includes, limits, and where yaml-cpp would mislead.

#include "config/files.hpp"

#include "config/yaml/document.hpp"

using namespace drover;
using namespace drover::config;
using test::ConfigFiles;

namespace {

std::string utf16(std::u16string_view text, bool big_endian) {
    std::string bytes;
    for (const char16_t unit : u"\uFEFF" + std::u16string(text)) {
        bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xff);
        bytes += static_cast<char>(big_endian ? unit & 0xff : unit >> 8);
    }
    return bytes;
}

std::string numbered(const std::string& before, int count, const std::string& after) {
    std::string text;
    for (int i = 0; i < count; ++i)
        text.append(before).append(std::to_string(i)).append(after);
    return text;
}

std::string included_app(const std::string& name) {
    return "apps: {" + name + ": {directory: .., user: nobody, php: sh, pools: {main: {}}}}";
}

} // namespace

TEST_CASE_FIXTURE(ConfigFiles, "config: a map's own key beats a merged one, and the first merge the second") {
    const auto pools = good("x-a: &a {tries: 2, nice: 2}\nx-b: &b {<<: *a, tries: 3, rest: 3}\n" +
                            app("pools: {alias: *a, own: {nice: 9, <<: *b}, both: {<<: [*a, *b]}}"))
                           .apps.at(0)
                           .pools;
    CHECK(pools.at(0).work.tries == 2);
    CHECK(pools.at(1).work.tries == 3);
    CHECK(pools.at(1).work.nice == 9);
    CHECK(pools.at(2).work.tries == 2);
    CHECK(pools.at(2).work.rest == 3);
    refuses(pool("<<: 5"), "`<<` takes a map");
    refuses("x-a: &a {tries: x}\n" + pool("<<: *a"), "drover.yaml:1: apps.shop.pools.main.tries");
    refuses("x-a: &a x\n" + pool("tries: *a"), "drover.yaml:4: apps.shop.pools.main.tries");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: CRLF, a BOM, UTF-16 and document markers read like a clean file") {
    const std::string clean =
        "apps:\n  café:\n    directory: .\n    user: nobody\n    php: sh\n    pools:\n      été: {}";
    const std::u16string wide = u"apps:\r\n  café:\r\n    directory: .\r\n    user: nobody\r\n    php: "
                                u"sh\r\n    pools:\r\n      été: {}";
    const auto expected = good(clean);
    CHECK(expected.apps.at(0).name == "café");
    CHECK(expected.apps.at(0).pools.at(0).name == "été");
    for (const auto& text :
         {join(split(clean + "\n", '\n'), "\r\n"), "\xEF\xBB\xBF" + clean, utf16(wide, false),
          utf16(wide, true), "---\n" + clean + "\n...\n", clean + "\n---\n"})
        CHECK(good(text) == expected);
    refuses("apps:\r\n\r\nsockte: x\r\n", "drover.yaml:3: sockte");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: a name in a legacy encoding is refused") {
    refuses(pool("queues: [caf\xE9]"), "printable");
    refuses(app("pools: {caf\xE9: {}}"), "pools.caf\\xe9: ");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: broken YAML is explained") {
    refuses(",\napps: {}\n", "stray comma");
    refuses("apps:\n\tshop: {}\n", "drover.yaml:2: indented with a tab");
    refuses("socket: a: b\n", "drover.yaml:1: illegal map value; check the indentation");
    refuses(pool("") + "socket: \"x\nmax_workers: 2\n", "drover.yaml:4: a quote");
    refuses("apps:\nsocket: 'x\nmax_workers: 2\n", "drover.yaml:2: a quote");
    refuses(utf16(u"apps:\nsocket: \"x\nmax_workers: 2\n", false), "drover.yaml:2: a quote");
    refuses(utf16(u"apps:\nsocket: \"x\nmax_workers: 2\n", true), "drover.yaml:2: a quote");
    refuses(pool("") + "---\nsocket: x\n", "drover.yaml:5: a second YAML document");
    refuses("{apps: {}}\nsocket: x\n", "drover.yaml:2: ");
    refuses(pool("connection: \"a\\0b\""), "drover.yaml:3: a value holds a NUL");
    refuses("[a]: b\n", "a key must be plain text");
    refuses("just words\n", "expected a map");
    refuses(pool("connection: !env NAME"), "drover.yaml:3: YAML reads");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: a message cannot steer the terminal") {
    refuses("\"a\\e[2J\\nb\": 1", "a\\x1b[2J\\x0ab: unknown key");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: limits") {
    auto text = pool("") + "#";
    text.resize(file_size_limit, 'x');
    CHECK(good(text).apps.size() == 1);
    write("big.yaml", text + "x");
    CHECK(problems(load_file(root + "/big.yaml")) == "big.yaml: larger than 1 MiB; split it with `include`");

    for (const std::size_t depth : {40U, 2000U})
        refuses("x-a: " + std::string(depth, '[') + std::string(depth, ']'), "nested more than 32 levels");
    refuses("x-a: &a [*a]", "inside the value that it names");
    refuses("x-a: &a {<<: *a}", "inside the value that it names");
    refuses("x-a: &a [1]\n" + numbered("x-b", 40, ": &b [*a, *a]\nx-a: &a [*b, *b]\n"),
            "with aliases expanded");
    refuses("x-a: &a {k: 1}\n" + numbered("x-b", 40, ": &b {<<: [*a, *a]}\nx-a: &a {<<: [*b, *b]}\n"),
            "with aliases expanded");
    refuses(pool("queues: [" + numbered("q", 5001, ",") + "]"), "more than 5000 queues");
    refuses(app("pools: {" + numbered("p", 2001, ": {},") + "}"), "more than 2000 pools");
    refuses(app("defaults: {queues: [" + numbered("q", 1000, ",") + "]}, pools: {" +
                numbered("p", 30, ": {},") + "}"),
            "more than 20000 queues");
    refuses(numbered("key", 300, ": 1\n"), "only the first 200 problems");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: a file that cannot be read") {
    CHECK(problems(load_file(root + "/gone.yaml")) == "gone.yaml: cannot be read: No such file or directory");
    CHECK(load_file(root).problems.has_errors());
}

TEST_CASE_FIXTURE(ConfigFiles, "config: include") {
    write("conf.d/b.yaml", included_app("b"));
    write("conf.d/a.yaml", included_app("a"));

    SUBCASE("adds apps in order of name, with paths from their own file") {
        const auto apps = good("include: conf.d/*.yaml\n" + pool("")).apps;
        REQUIRE(apps.size() == 3);
        CHECK(apps[1].name == "a");
        CHECK(apps[2].name == "b");
        CHECK(apps[2].launch.directory == root);
    }
    SUBCASE("reads no file twice") {
        const auto text = "include: ['*.yaml', conf.d/b.yaml, conf.d/*.yaml]\n" + pool("");
        write("drover.yaml", text);
        CHECK(good(text).apps.size() == 3);
    }
    SUBCASE("lets a pattern match nothing, but not a plain name") {
        CHECK(good("include: none/*.yaml\n" + pool("")).apps.size() == 1);
        refuses("include: none.yaml\n" + pool(""), "none.yaml: cannot be read");
    }
    SUBCASE("names the included file in a problem") {
        write("conf.d/c.yaml", "include: x\n" + included_app("a"));
        refuses("include: conf.d/*",
                "conf.d/c.yaml:1: include: unknown key here; an included file holds only");
        refuses("include: conf.d/*",
                "conf.d/c.yaml:2: apps.a: this app is already defined at conf.d/a.yaml:1");
    }
}
