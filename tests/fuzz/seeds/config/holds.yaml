apps:
  shop:
    directory: .
    user: nobody
    php: sh
    breaker: {failures: 5, retry: 2s}
    jobs:
      App\Jobs\Sync: {rate: 10/s, max_running: 4}
      App\Mail\*: {rate: 600/m, breaker: false}
    pools:
      main: {queues: [{name: sms, rate: 1/5s}, default]}
