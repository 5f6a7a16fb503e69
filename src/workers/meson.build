sources += files(
  'exit_handler.cpp',
  'handover.cpp',
  'message_handler.cpp',
  'starter.cpp',
  'supervisor.cpp',
  'templates.cpp',
  'output/output_keeper.cpp',
  'output/shared_outputs.cpp',
  'reservations/hand_backs.cpp',
  'reservations/renewer.cpp',
  'subprocesses/leftovers.cpp',
  'subprocesses/process_table.cpp',
)
