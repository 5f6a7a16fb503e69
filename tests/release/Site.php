<?php

namespace Drover\ReleaseTest;

use RuntimeException;

/** tests/app in the bare root, with a root master and the user `shop`. */
final class Site
{
    public const TOKEN = 'token-of-the-release-test';
    public const UID = 1500;
    public const EXTRA_GROUP = 1600;

    private $master;
    private $remote;
    private $remotePipes;

    public function __construct()
    {
        file_put_contents('/etc/passwd', "root:x:0:0::/:/none\nshop:x:1500:1500::/opt/shared:/none\n");
        file_put_contents('/etc/group', "root:x:0:\nshop:x:1500:\nbilling:x:1600:shop\n");
        // A static binary that followed these would load shared libraries, or find nobody.
        file_put_contents('/etc/nsswitch.conf', "passwd: ldap compat\ngroup: compat\nhosts: myhostname dns\n");
        $tls = ['cafile' => '/opt/redis.pem'];
        $settings = ['database.redis.default.context.stream' => $tls, 'database.redis.cache.context.stream' => $tls];
        file_put_contents('/opt/app/.env', implode("\n", [
            'SHARED=/opt/shared',
            'REDIS_HOST=tls://redis.shop.test',
            'REDIS_PORT=6380',
            "CONFIG='" . json_encode($settings, JSON_UNESCAPED_SLASHES) . "'",
        ]));
        $writable = ['/opt/shared', '/opt/app/storage', '/opt/app/storage/framework', '/opt/app/bootstrap/cache'];
        foreach ($writable as $path) {
            is_dir($path) || mkdir($path, 0755, true);
            chown($path, self::UID);
        }
        touch('/opt/shared/journal');
        chown('/opt/shared/journal', self::UID);
        mkdir('/etc/drover');
        $this->configure('user: shop');
    }

    public function configure($user)
    {
        $token = self::TOKEN;
        file_put_contents('/etc/drover/drover.yaml', <<<YAML
            http: {listen: 127.0.0.1:9750, token: $token}
            apps:
              shop:
                directory: /opt/app
                $user
                boot_timeout: 5m
                pools: {main: {workers: 2, timeout: 10m}}
            YAML);
    }

    public function start()
    {
        $this->master = proc_open(['drover', 'run'], [1 => ['file', '/tmp/log', 'a'], 2 => ['redirect', 1]], $pipes);
        $command = ['php', '/opt/app/artisan', 'remote'];
        $this->remote = proc_open($command, [['pipe', 'r'], ['pipe', 'w']], $this->remotePipes);
    }

    /** Gives the exit status and the output. */
    public function drover(...$words)
    {
        $process = proc_open(['drover', ...$words], [1 => ['pipe', 'w'], 2 => ['redirect', 1]], $pipes);
        $output = stream_get_contents($pipes[1]);

        return [proc_close($process), $output];
    }

    public function must(...$words)
    {
        [$status, $output] = $this->drover(...$words);

        return $status === 0 ? $output : throw new RuntimeException("drover $words[0] exits $status: $output");
    }

    public function status()
    {
        return json_decode($this->drover('status', '--json')[1], true);
    }

    public function dispatch(array $job)
    {
        fwrite($this->remotePipes[0], json_encode($job) . "\n");
        $answer = (string) fgets($this->remotePipes[1]);
        str_starts_with($answer, '{"result"') || throw new RuntimeException("cannot dispatch: $answer");
    }

    /** Waits for this event of a job, and gives each time that it has happened. */
    public function events($event, $id)
    {
        return $this->await("the $event of $id", static fn () => array_values(array_filter(
            array_map(static fn ($line) => json_decode($line, true), file('/opt/shared/journal')),
            static fn ($entry) => $entry && $entry['event'] === $event && $entry['id'] === $id,
        )));
    }

    public function get($path)
    {
        $context = stream_context_create(['http' => ['header' => 'Authorization: Bearer ' . self::TOKEN]]);

        return $this->await($path, static fn () => @file_get_contents("http://127.0.0.1:9750$path", false, $context));
    }

    public function await($what, callable $condition)
    {
        for ($deadline = time() + 300; !($result = $condition()); usleep(200_000)) {
            $this->requireMaster();
            time() < $deadline || throw new RuntimeException("gave up waiting for $what");
        }

        return $result;
    }

    private function requireMaster()
    {
        $state = proc_get_status($this->master);
        $how = $state['signaled'] ? "signal {$state['termsig']}" : "status {$state['exitcode']}";
        $state['running'] || throw new RuntimeException("the master has ended with $how");
    }

    public function masterStatus()
    {
        return proc_close($this->master);
    }
}
