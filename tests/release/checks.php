<?php

// Runs as root in the bare root of scripts/test-release. Each check starts from what the last one left.

namespace Drover\ReleaseTest;

use RuntimeException;
use Throwable;

require __DIR__ . '/NameServer.php';
require __DIR__ . '/Site.php';

NameServer::start();
$site = new Site();
$same = static function ($expected, $actual) {
    $expected === $actual || throw new RuntimeException(json_encode($actual) . ' is not ' . json_encode($expected));
};
$has = static function ($part, $text) {
    str_contains($text, $part) || throw new RuntimeException("`$part` is not in: " . substr($text, 0, 1000));
};

$checks = [
    'a user from LDAP is refused, with the reason' => static function () use ($site, $same, $has) {
        chown('/opt/app/artisan', 7000);
        chown('/opt/app/storage', 7000);
        foreach (['user: directory-user', '# the owner of artisan has no entry'] as $user) {
            $site->configure($user);
            [$status, $output] = $site->drover('check');
            $same(2, $status);
            $has('cannot see users from LDAP', $output);
        }
        chown('/opt/app/artisan', 0);
        chown('/opt/app/storage', Site::UID);
        $site->configure('user: shop');
    },
    'a job runs as a named user, with its groups' => static function () use ($site, $same) {
        $site->start();
        $site->dispatch(['id' => 'first', 'do' => 'inspect']);
        $result = $site->events('end', 'first')[0]['result'];
        $same(Site::UID, $result['uid']);
        $same([Site::UID, Site::EXTRA_GROUP], $result['groups']);
        $same(true, $result['opcache']);
    },
    'the master finds Redis in DNS, and speaks TLS itself' => static function () use ($site) {
        $site->await('tracking', static fn () => $site->status()['apps'][0]['pools'][0]['depth'] === 'tracking');
    },
    'the dashboard is inside' => static function () use ($site, $has) {
        $has('<title>', $site->get('/'));
        $has('Chart.js', $site->get('/chart.min.js'));
        $has('"shop"', $site->get('/api/status'));
        $has('drover_jobs_total', $site->get('/metrics'));
    },
    'the history is inside, and knows letter case without a locale' => static function () use ($site, $same) {
        $site->dispatch(['id' => 'bad', 'do' => 'php', 'with' => 'throw new \\Exception("ÉCHEC du paiement");']);
        $search = static fn () => json_decode($site->must('jobs', '--error', 'échec', '--json'), true)['jobs'];
        $same('failed', $site->await('the attempt', $search)[0]['outcome']);
    },
    'an upgrade keeps the pid and a running job' => static function () use ($site, $same, $has) {
        $site->dispatch(['id' => 'long', 'do' => 'hold', 'with' => 'may-end']);
        $site->events('start', 'long');
        $pid = $site->status()['pid'];
        copy('/usr/local/bin/drover', '/usr/local/bin/new');
        chmod('/usr/local/bin/new', 0755);
        rename('/usr/local/bin/new', '/usr/local/bin/drover');
        $site->must('upgrade');
        $same($pid, $site->status()['pid']);
        $same('/usr/local/bin/drover', readlink("/proc/$pid/exe"));
        $has('"shop"', $site->get('/api/status'));
        touch('/opt/shared/may-end');
        $wasDisturbed = $site->events('end', 'long')[0]['result'];
        $same(false, $wasDisturbed);
        $same(1, count($site->events('start', 'long')));
    },
    "a killed worker's job is handed back" => static function () use ($site) {
        $site->dispatch(['id' => 'killed', 'do' => 'hold', 'with' => 'never', 'tries' => 2]);
        posix_kill($site->events('start', 'killed')[0]['pid'], SIGKILL);
        $site->await('the hand-back', static fn () => str_contains(file_get_contents('/tmp/log'), 'handed back'));
        touch('/opt/shared/never');
        $site->events('end', 'killed');
    },
    'a deploy replaces the workers' => static function () use ($site, $same) {
        file_put_contents('/opt/app/app/release.php', '<?php return "two";');
        $site->must('restart');
        $site->dispatch(['id' => 'deployed']);
        $same('two', $site->events('start', 'deployed')[0]['release']);
    },
    'it prints its own unit' => static function () use ($site, $has) {
        $has("\nExecStart=/usr/local/bin/drover run --config /etc/drover/drover.yaml\n", $site->must('systemd-unit'));
    },
    'it stops' => static function () use ($site, $same) {
        $site->must('stop');
        $same(0, $site->masterStatus());
    },
];

printf("%s, on %s with PHP %s\n", trim($site->must('--version')), php_uname('m'), PHP_VERSION);
$passed = 0;
foreach ($checks as $name => $check) {
    try {
        $check();
    } catch (Throwable $error) {
        echo "failed  $name: {$error->getMessage()}\n", @file_get_contents('/tmp/log');
        echo $site->drover('status')[1];
        break;
    }
    echo "passed  $name\n";
    $passed++;
}
$failed = (int) ($passed < count($checks));
printf("%d passed, %d failed, %d skipped\n", $passed, $failed, count($checks) - $passed - $failed);
exit($failed);
