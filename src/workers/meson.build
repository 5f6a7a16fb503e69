sources += files(
  'exit_handler.cpp',
  'message_handler.cpp',
  'supervisor.cpp',
  'templates.cpp',
  'output/output_keeper.cpp',
  'reservations/hand_backs.cpp',
  'subprocesses/leftovers.cpp',
  'subprocesses/process_table.cpp',
)
