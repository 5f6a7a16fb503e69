// A worker runs the code that is on disk, and leaves a job that its release cannot run.

#include "os/clock.hpp"
#include "os/files.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

const char* const new_class = "<?php namespace App\\Jobs; class NewTask extends Task {}";

} // namespace

TEST_CASE_FIXTURE(Site, "a PHP file or a view that a job has just written is never served from the opcache") {
    start("main: {workers: 1}");
    CHECK(
        run_php("$file = \\App\\Journal::path('made.php'); foreach (range(1, 5) as $n) { "
                "file_put_contents($file, \"<?php return $n;\"); $seen[] = require $file; } return $seen;") ==
        Json{1, 2, 3, 4, 5});
    CHECK(run_php("$view = \\App\\Journal::path('note.blade.php'); foreach (['a', 'b', 'c'] as $text) { "
                  "file_put_contents($view, $text); app('blade.compiler')->compile($view); "
                  "$seen[] = app('view')->file($view)->render(); } return $seen;") == Json{"a", "b", "c"});
    // What was there before the template is still shared.
    CHECK(run_php("return function_exists('opcache_is_script_cached') && opcache_is_script_cached("
                  "(new \\ReflectionClass(app()))->getFileName());") == forks());
    // So is the bridge, which the master wrote a moment before it.
    CHECK(run_php("return function_exists('opcache_is_script_cached') && opcache_is_script_cached("
                  "get_included_files()[0]);") == forks());
}

TEST_CASE_FIXTURE(Site, "a file that is as new as the template is shared later, and a change to it is seen") {
    SKIP_UNLESS(forks(), "this run starts workers the plain way");
    start("main: {workers: 1, max_jobs: 1}");
    const std::string file = "$file = \\App\\Journal::path('config.php'); ";
    run_php(file + "file_put_contents($file, '<?php return 1;'); "
                   "return touch($file, opcache_get_status(false)['opcache_statistics']['start_time']);");
    AWAIT(run_php(file + "require $file; return opcache_is_script_cached($file);") == true);
    CHECK(run_php(file + "foreach ([2, 3] as $n) { file_put_contents($file, \"<?php return $n;\"); "
                         "$seen[] = require $file; } return $seen;") == Json{2, 3});
}

TEST_CASE_FIXTURE(Site, "a job of a class that only the next release has waits for it, unspent") {
    std::optional<Sqs> sqs;
    SUBCASE("on Redis") {}
    SUBCASE("in a database") {
        dotenv["QUEUE_CONNECTION"] = "database";
    }
    SUBCASE("on SQS") {
        SKIP_UNLESS(!variable("DROVER_TEST_MOTO").empty(), "needs Moto and the AWS SDK");
        sqs.emplace(*this, Words{"default"});
    }
    start("main: {workers: 2, poll: 200ms}");
    put(root + "/releases/web/app/Jobs/NewTask.php", new_class);
    put(switch_to("two") + "/app/Jobs/NewTask.php", new_class);
    dispatch({{"id", "new"}, {"kind", "New"}, {"count", 3}});
    php("dispatch((new Task('first'))->chain([new NewTask('chained')]));");
    CHECK(run_job({{"with", R"(a:1:{i:0;O:7:"WP_Post":0:{}})"}})["release"] == "one");
    AWAIT(contains(problems(), "NewTask is not in this release"));
    must({"restart"});
    AWAIT(ended("new") == 3 && ended("chained") == 1);
    for (const Json& start : starts("new"))
        CHECK(start["attempt"] == 1);
    CHECK(started("first") == 1);
    CHECK(failed_jobs().empty());
    CHECK_FALSE(contains(problems(), "NewTask"));
}

TEST_CASE_FIXTURE(Site, "a job of a class that no release has fails, as under the stock worker") {
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    put(root + "/releases/web/app/Jobs/NewTask.php", new_class);
    dispatch({{"id", "new"}, {"kind", "New"}});
    AWAIT(failed_jobs().size() == 1);
    CHECK_HAS(failed_jobs()[0]["exception"].get<std::string>(), "NewTask");
}
