# Copy this to drover.yaml, edit it, and run `drover check`. After later edits, run `drover reload`.
# An app needs only a directory and one pool. Redis's address and retry_after come from the app itself.

max_workers: 64              # jobs at once on this host, over all apps
include: conf.d/*.yaml       # more apps
# http: {listen: 127.0.0.1:9750}      # `drover dashboard` then prints the link
# alerts: {webhook: "${SLACK_URL}"}

apps:
  shop:
    directory: /var/www/shop/current   # holds artisan; a symlink is resolved at each deploy
    # user: www-data                   # default: the owner of artisan
    # php: [php8.3, -d, memory_limit=512M]
    # env: {APP_ENV: production}

    breaker: true            # pauses a job class that keeps failing
    jobs:                    # limits by class; a job that waits for one uses no attempt
      App\Mail\*: {rate: 600/m}

    defaults:                # for each pool below
      tries: 3
      backoff: [10s, 1m]
      timeout: 60s           # a job's own $timeout wins
      max_time: 1h           # these two replace a worker between jobs
      memory: 128M

    pools:
      main:
        queues:
          - {name: high, weight: 3}    # gets 3 workers for each 1 of `default`, when there are too few
          - default
        min_workers: 1                 # 0 is fine: a job brings a worker back
        max_workers: 20

      tenants:
        queues: [{name: "tenant-*", max_workers: 2}]   # each queue that matches gets at most 2
        min_workers: 0

      reports:
        queues: [reports]
        workers: 2                     # a fixed size
        timeout: 30m
        kill_memory: 1G                # kills a running job that uses more
        nice: 10

    schedule: true           # runs schedule:run each minute; remove the app's cron line

    programs:                # anything else that should stay alive
      reverb: {command: php artisan reverb:start}
