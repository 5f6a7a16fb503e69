sources += files(
  'leftovers.cpp',
  'message_handler.cpp',
  'output_keeper.cpp',
  'reservations.cpp',
  'subprocesses.cpp',
  'supervisor.cpp',
  'supervisor_exit.cpp',
  'templates.cpp',
)
