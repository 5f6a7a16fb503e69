source_root = include_directories('.')
embed = ['sh', files('bridge/embed')]

# Each folder adds its files to these. The first need neither libuv nor hiredis, and are what the fuzzers run.
parser_sources = []
sources = []
foreach folder : ['base', 'os', 'config', 'policy', 'bridge', 'control', 'telemetry', 'queues',
                  'workers', 'programs', 'fleet', 'jobs', 'web', 'schedule', 'master', 'setup', 'cli']
  subdir(folder)
endforeach

core = declare_dependency(
  link_with: static_library('core', parser_sources + sources, dependencies: libraries),
  include_directories: source_root,
  dependencies: libraries)

cli11 = dependency('CLI11', include_type: 'system')
drover = executable('drover', cli_sources, dependencies: [core, cli11], install: true)
