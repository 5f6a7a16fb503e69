# Every key of the last release. It must stay valid as it is.
socket: run/drover.sock
state_directory: run/state
max_workers: 100
include: [conf.d/*.yaml]
log: {format: json, file: all.log, max_size: 10M, keep: 3}
http:
  listen: 127.0.0.1:9750
  token: aaaaaaaaaaaaaaaa
  metrics_token: bbbbbbbbbbbbbbbb
  hosts: [queues.test]
  user: nobody
alerts: {webhook: "https://alerts.test/hook", command: "true", min_failures: 3}
programs:
  bell: {command: [sleep, "1000"], restart: never}
apps:
  shop:
    directory: current
    user: nobody
    php: [php, -d, memory_limit=512M]
    env: {FLAVOUR: "${FLAVOUR:-plain}"}
    share_opcache: true
    template_timeout: 5m
    follow_symlink: false
    boot_timeout: 60s
    log: {file: shop.log, max_size: 1G, keep: 1}
    alerts: {webhook: "https://alerts.test/shop", command: "true", min_failures: 1}
    prune: {failed: 7d, batches: 48h}
    fleet:
      host_name: one
      redis: {host: 127.0.0.1, port: 6379, username: drover, password: secret, database: 2}
    defaults: {tries: 3, balance: simple}
    pools:
      fixed: {workers: 2, balance: priority, queues: "a,b"}
      main:
        connection: redis
        queues:
          - {name: high, weight: 3, min_workers: 1, max_workers: 2, fleet_max_workers: 4, max_wait: 1m, max_backlog: 9}
          - tenant-*
        balance: auto
        min_workers: 1
        max_workers: 10
        fleet_max_workers: 20
        max_wait: 5m
        max_backlog: 1000
        idle_timeout: 30s
        max_jobs: 500
        max_time: 1h30m
        memory: 128
        kill_memory: 1.5G
        kill_grace: 5s
        stop_timeout: 10m
        pop_timeout: 30s
        poll: 500ms
        max_crashes: 5
        timeout: 60
        backoff: [10s, 1m]
        sleep: 3s
        rest: 0
        force: false
        nice: 5
        args: [--name=shop]
    programs:
      scheduler:
        command: php artisan schedule:work
        count: 2
        first_instance: 1
        directory: app
        user: nobody
        env: {NUMBER: "{instance}"}
        umask: "022"
        order: 10
        autostart: true
        restart: on-failure
        exit_codes: [0, 2]
        stop_signal: INT
        stop_group: true
        stop_timeout: 30s
        restart_on_deploy: false
