log: {format: json, file: a.log, max_size: 1M, keep: 2}
apps:
  shop:
    directory: .
    pools: {main: {}}
    programs:
      web:
        command: sh -c 'echo "$${A}" 80{instance}' ${B:-b\ c}
        umask: 022
        exit_codes: [0, 2]
        stop_signal: SIGINT
programs:
  top: {command: [sh, "${PATH}"], count: 2, restart: on-failure}
