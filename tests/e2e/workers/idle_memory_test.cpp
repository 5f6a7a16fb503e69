#include "os/files.hpp"
#include "support/site.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Site, "idle memory: a worker that a job has grown is replaced, unless its pool says no") {
    start("main: {workers: 1}, kept: {workers: 1, queues: [kept], reclaim_memory: false}, "
          "light: {workers: 1, queues: [light]}");
    const int kept = run_job({{"queue", "kept"}, {"do", "keep"}, {"with", 40}})["pid"];
    const int light = run_job({{"queue", "light"}})["pid"];
    const int grown = run_job({{"do", "keep"}, {"with", 40}})["pid"];
    AWAIT(pool()["exits"].contains("idle_memory"));
    CHECK(run_job()["pid"] != grown);
    CHECK(pids("", "kept") == std::set{kept});
    CHECK(pids("", "light") == std::set{light});
}

TEST_CASE_FIXTURE(Site, "idle memory: garbage is given back in place, even if a destructor throws") {
    start("main: {workers: 1, sleep: 50}");
    const std::string garbage = "$cycle = new class { public $self; public $data; "
                                "public function __destruct() { throw new \\LogicException('too late'); } }; "
                                "$cycle->self = $cycle; $cycle->data = str_repeat('x', 60 << 20);";
    const int worker = run_job({{"do", "php"}, {"with", garbage}})["pid"];
    AWAIT(contains(os::read_if_there(shared("laravel.log")), "too late"));
    AWAIT(figure_of(worker, "RssAnon:") < 60 << 10);
    CHECK_FALSE(logged("died"));
    run_job();
}
