sources += files(
  'command.cpp',
  'handover.cpp',
  'supervisor.cpp',
)
