<?php

declare(strict_types=1);

namespace Drover\Bench;

/** Times what the dashboard's Failed jobs page asks for, with a million records in SQLite. */
final class Failures
{
    private const RECORDS = 1_000_000;
    private const REQUESTS = [
        'The newest 50, and the total' => 'count=quick',
        'The newest 50 of a search that 40% match' => 'count=quick&search=timeout',
        'The total of that search' => 'limit=1&search=timeout',
        'A search that one record matches' => 'count=quick&search=needle',
    ];

    public static function report(): void
    {
        $contender = new Contender('Drover', 'drover', 'http');
        $site = $contender->site();
        $site->dispatch(['php' => self::fill()]);
        $contender->start($site, ['default'], 1, 1);
        $port = json_decode((string) file_get_contents("$site->root/drover.yaml"))->http->listen;
        $token = trim((string) file_get_contents((glob("$site->root/*token*") ?: [''])[0]));
        $context = stream_context_create(['http' => ['header' => "Authorization: Bearer $token", 'timeout' => 300]]);

        echo "\n| Among a million failed jobs | s | Total |\n|---|---|---|\n";
        foreach (self::REQUESTS as $name => $query) {
            $began = hrtime(true);
            $answer = (string) file_get_contents("http://127.0.0.1:$port/api/failed-list?$query", false, $context);
            printf("| %s | %.1f | %s |\n", $name, (hrtime(true) - $began) / 1e9, json_decode($answer)->total ?? '');
        }
    }

    /** Statements for the app. Each record has a real payload, and an exception of 500 bytes. */
    private static function fill(): string
    {
        $records = self::RECORDS;

        return <<<PHP
            \$payload = (fn () => \$this->createPayload(new Task('old'), 'default'))->call(app('queue')->connection());
            app('db')->insert("with recursive n(i) as (select 1 union all select i + 1 from n where i < $records)
                insert into failed_jobs (uuid, connection, queue, payload, exception, failed_at)
                select i, 'redis', 'default', ?, 'Exception: '
                    || case when i = 7 then 'needle' when i % 5 < 2 then 'Gateway timeout' else 'declined' end || ?,
                    datetime('now') from n", [\$payload, str_repeat("\\n#0 /var/www/app.php(1): a()", 18)]);
            PHP;
    }
}
