sources += files(
  'draft.cpp',
  'init.cpp',
  'inquiry.cpp',
  'pool_draft.cpp',
  'doctor/checklist.cpp',
  'doctor/doctor.cpp',
  'doctor/host.cpp',
  'doctor/redis_checks.cpp',
  'doctor/scheduler_checks.cpp',
  'import/horizon.cpp',
  'import/ini.cpp',
  'import/program_calls.cpp',
  'import/scheduler_command.cpp',
  'import/section_reader.cpp',
  'import/supervisor.cpp',
  'import/supervisor_files.cpp',
  'import/supervisor_secrets.cpp',
  'import/supervisor_values.cpp',
  'import/worker_command.cpp',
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
