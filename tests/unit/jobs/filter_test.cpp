#include <doctest/doctest.h>

#include "jobs/filter.hpp"

using namespace drover;

TEST_CASE("filters: a time is an age, or a date in UTC or in its own zone") {
    const auto moment = [](const char* text, jobs::DayEdge edge = jobs::DayEdge::start) {
        return jobs::parse_moment(text, edge, 10'000.5).value_or(-1);
    };
    constexpr Seconds day = 1'709'164'800; // 29 February 2024
    CHECK(moment("2h") == 2800);
    CHECK(moment(" 1h30m ") == 4600);
    CHECK(moment("2024-02-29") == day);
    CHECK(moment("2024-02-29", jobs::DayEdge::end) == day + 86'399);
    for (const char* text : {"2024-02-29T09:05:00Z", "2024-02-29t09:05", "2024-02-29 9:05 UTC",
                             "2024-02-29T09:05:00.123Z", "2024-02-29T10:35+01:30", "2024-02-29 04:05 -0500"})
        CHECK_MESSAGE(moment(text, jobs::DayEdge::end) == day + 32'700, text);
    for (const char* text :
         {"", "1M", "2024", "1709164800", "2023-02-29", "2024-02-29T24:00", "29/02/2024", "yesterday"})
        CHECK_MESSAGE(moment(text) == -1, text);
}
