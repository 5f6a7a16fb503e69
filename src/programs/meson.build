sources += files(
  'command.cpp',
  'handover.cpp',
  'scheduler_processes.cpp',
  'supervisor.cpp',
)
