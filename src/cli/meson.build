cli_sources = files(
  'check.cpp',
  'connect.cpp',
  'failed.cpp',
  'logs.cpp',
  'main.cpp',
  'run.cpp',
  'scale.cpp',
  'setup.cpp',
  'status.cpp',
  'table.cpp',
  'top.cpp',
)
