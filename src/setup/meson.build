sources += files(
  'checklist.cpp',
  'doctor.cpp',
  'draft.cpp',
  'horizon.cpp',
  'host.cpp',
  'ini.cpp',
  'init.cpp',
  'inquiry.cpp',
  'pool_draft.cpp',
  'program_calls.cpp',
  'redis_checks.cpp',
  'supervisor.cpp',
  'supervisor_files.cpp',
  'supervisor_values.cpp',
  'worker_command.cpp',
)

inquiry = files(
  'php/Connections.php',
  'php/Health.php',
  'php/HorizonPlan.php',
  'php/Inquiry.php',
  'php/Outline.php',
  'php/RedisServer.php',
  'php/Secrets.php',
)
sources += custom_target('inquiry', input: inquiry, output: 'inquiry_files.cpp', capture: true,
  command: [embed, 'setup/inquiry_files.hpp', 'drover::setup::inquiry_files', '@INPUT@'])
