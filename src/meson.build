source_root = include_directories('.')

# These need neither libuv nor hiredis, and are what the fuzzers run.
parser_sources = files(
  'base/text.cpp',
  'base/units.cpp',
  'bridge/messages.cpp',
  'config/app_reader.cpp',
  'config/document.cpp',
  'config/load.cpp',
  'config/pool_reader.cpp',
  'config/problem.cpp',
  'config/section.cpp',
  'config/values.cpp',
  'control/protocol.cpp',
  'os/files.cpp',
  'os/users.cpp',
  'policy/balance.cpp',
  'policy/census.cpp',
  'policy/configure.cpp',
  'policy/limits.cpp',
  'policy/orders.cpp',
  'policy/plan.cpp',
  'policy/reports.cpp',
  'policy/rollout.cpp',
  'policy/share.cpp',
  'policy/state.cpp',
)

sources = parser_sources + files(
  'bridge/command.cpp',
  'control/client.cpp',
  'control/server.cpp',
  'master/brokers.cpp',
  'master/channel.cpp',
  'master/commands.cpp',
  'master/crew.cpp',
  'master/crew_review.cpp',
  'master/handover.cpp',
  'master/hearing.cpp',
  'master/master.cpp',
  'master/outcomes.cpp',
  'master/output.cpp',
  'master/pauses.cpp',
  'master/reservations.cpp',
  'master/runtime_directory.cpp',
  'master/status.cpp',
  'master/subprocesses.cpp',
  'master/symlinks.cpp',
  'master/templates.cpp',
  'master/upgrade.cpp',
  'os/cgroup.cpp',
  'os/lookup.cpp',
  'os/loop.cpp',
  'os/machine.cpp',
  'os/notify.cpp',
  'os/process.cpp',
  'os/spawn.cpp',
  'os/stream.cpp',
  'os/unix_socket.cpp',
  'queues/redis_connection.cpp',
  'queues/redis_depth.cpp',
  'queues/redis_reservations.cpp',
  'telemetry/log.cpp',
)

bridge = files(
  'bridge/php/Broker.php',
  'bridge/php/Channel.php',
  'bridge/php/Entry.php',
  'bridge/php/Gate.php',
  'bridge/php/Hook.php',
  'bridge/php/Inside.php',
  'bridge/php/JobReporter.php',
  'bridge/php/Popper.php',
  'bridge/php/StampHidingCache.php',
  'bridge/php/Template.php',
  'bridge/php/Vitals.php',
  'bridge/php/WorkerCrashed.php',
  'bridge/php/main.php',
)
sources += custom_target('bridge', input: bridge, output: 'bridge_files.cpp', capture: true,
  command: ['sh', files('bridge/embed'), '@INPUT@'])

core = declare_dependency(
  link_with: static_library('core', sources, dependencies: libraries),
  include_directories: source_root,
  dependencies: libraries)

cli11 = dependency('CLI11', include_type: 'system')
drover = executable('drover',
  files('cli/check.cpp', 'cli/common.cpp', 'cli/main.cpp', 'cli/run.cpp', 'cli/scale.cpp', 'cli/status.cpp'),
  dependencies: [core, cli11],
  install: true)
