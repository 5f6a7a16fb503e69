# Add this file to Prometheus's rule_files, and adjust the limits to your jobs. The scrape job is named drover.
groups:
  - name: drover
    rules:
      - alert: DroverDown
        expr: up{job="drover"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Drover on {{ $labels.instance }} does not answer"}
      - alert: DroverJobsWait
        expr: max by (app, queue) (drover_queue_oldest_wait_seconds) > 300
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "A job in {{ $labels.app }}'s queue {{ $labels.queue }} has waited {{ $value | humanizeDuration }}"}
      - alert: DroverJobsFail
        expr: >
          sum by (app, queue) (increase(drover_jobs_total{outcome="failed"}[10m])) >= 5
          and sum by (app, queue) (rate(drover_jobs_total{outcome="failed"}[10m]))
            > 0.05 * sum by (app, queue) (rate(drover_jobs_total[10m]))
        labels: {severity: warning}
        annotations: {summary: "Over 5% of the jobs in {{ $labels.app }}'s queue {{ $labels.queue }} fail"}
      - alert: DroverJobsDie
        expr: sum by (app, queue) (increase(drover_jobs_total{outcome="died"}[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "A job in {{ $labels.app }}'s queue {{ $labels.queue }} ended with its worker"}
      - alert: DroverWorkersCannotBoot
        expr: drover_pool_boot_failures >= 3
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Workers of {{ $labels.app }}/{{ $labels.pool }} cannot boot on {{ $labels.instance }}"}
      - alert: DroverBrokerUnreachable
        expr: drover_pool_depth_known == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot read the queues of {{ $labels.app }}/{{ $labels.pool }}"}
      - alert: DroverDeployRefused
        expr: drover_app_deploy_refused == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has refused a release of {{ $labels.app }}, and runs the old one"}
      - alert: DroverRolledBack
        expr: drover_app_rolled_back == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} runs an earlier release of {{ $labels.app }} than its symlink leads to"}
      - alert: DroverPoolPaused
        expr: drover_pool_paused == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.app }}/{{ $labels.pool }} has been paused for an hour on {{ $labels.instance }}"}
      - alert: DroverProgramDown
        expr: drover_program_processes < drover_program_wanted_processes or increase(drover_program_starts_total[5m]) > 20
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The program {{ $labels.program }} does not stay up on {{ $labels.instance }}"}
      - alert: DroverSchedulerStalled
        expr: time() - drover_schedule_last_minute_timestamp_seconds > 300
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has not run the scheduler of {{ $labels.app }} for 5 minutes"}
      - alert: DroverTaskFailed
        expr: increase(drover_task_runs_total{outcome=~"failed|died|missed"}[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "The task {{ $labels.task }} of {{ $labels.app }} has the outcome {{ $labels.outcome }}"}
