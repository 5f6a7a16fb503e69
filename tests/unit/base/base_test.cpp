#include <doctest/doctest.h>

#include "base/text.hpp"
#include "base/units.hpp"

using namespace drover;

TEST_CASE("text: trim, split and join") {
    CHECK(std::string(trim(" \ta b\r\n")) == "a b");
    CHECK(trim("  ").empty());
    CHECK(split("a,,b,", ',') == std::vector<std::string>{"a", "", "b", ""});
    CHECK(join({"", "a", "b"}, ", ") == ", a, b");
    CHECK(lower("CafÉ") == "cafÉ");
    CHECK(count_of(1, "job") == "1 job");
    CHECK(count_of(0, "job") == "0 jobs");
}

TEST_CASE("text: printable escapes controls and leaves any language alone") {
    CHECK(printable("café\t日本 🐑") == "café\t日本 🐑");
    CHECK(printable("a\x1b[0m\r\n\x7f") == "a\\x1b[0m\\x0d\\x0a\\x7f");
    CHECK(printable("\xc2\x9b") == "\\u009b");
    CHECK(printable_lines("a\r\nb") == "a\\x0d\nb");
}

TEST_CASE("text: letter case and width need no locale") {
    CHECK(fold_case("ÉCHEC Ошибка") == "échec ошибка");
    CHECK(fold_case("É\xff") == "é?");
    CHECK(measure_width("é日本🐑").columns == 7);
    CHECK(measure_width("e\u0301").columns == 1);
    CHECK(measure_width("a日本", 4).bytes == 4);
}

TEST_CASE("text: printable gives valid UTF-8, which JSON needs") {
    CHECK(printable("caf\xe9 \x9b") == "caf\\xe9 \\x9b");
    CHECK(printable("\xe6\x97") == "\\xe6\\x97");                   // cut short
    CHECK(printable("\xe0\x80\x9b") == "\\xe0\\x80\\x9b");          // overlong
    CHECK(printable("\xed\xa0\x80") == "\\xed\\xa0\\x80");          // a surrogate
    CHECK(printable("\xf4\x90\x80\x80") == "\\xf4\\x90\\x80\\x80"); // past Unicode
}

TEST_CASE("units: formatting") {
    CHECK(format_duration(0.25) == "250ms");
    CHECK(format_duration(1.5) == "1.5s");
    CHECK(format_duration(65) == "1m05s");
    CHECK(format_duration(3660) == "1h01m");
    CHECK(format_duration(90000) == "1d01h");
    CHECK(format_size(128 * megabyte - 1) == "128M");
}
