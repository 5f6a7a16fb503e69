sources += files(
  'draft.cpp',
  'init.cpp',
  'inquiry.cpp',
  'pool_draft.cpp',
  'systemd_unit.cpp',
  'doctor/checklist.cpp',
  'doctor/doctor.cpp',
  'doctor/host.cpp',
  'doctor/redis_checks.cpp',
  'doctor/scheduler_checks.cpp',
  'doctor/sqlite_checks.cpp',
  'import/horizon.cpp',
  'import/program_calls.cpp',
  'import/scheduler_command.cpp',
  'import/worker_command.cpp',
  'import/supervisor/files.cpp',
  'import/supervisor/importer.cpp',
  'import/supervisor/ini.cpp',
  'import/supervisor/secrets.cpp',
  'import/supervisor/section_reader.cpp',
  'import/supervisor/values.cpp',
)

inquiry = files(
  'php/Connections.php',
  'php/Health.php',
  'php/HorizonPlan.php',
  'php/Inquiry.php',
  'php/Outline.php',
  'php/RedisServer.php',
  'php/Secrets.php',
  'php/SqliteFiles.php',
)
sources += custom_target('inquiry', input: inquiry, output: 'inquiry_files.cpp', capture: true,
  command: [embed, 'setup/inquiry_files.hpp', 'drover::setup::inquiry_files', '@INPUT@'])

sources += custom_target('units', input: files('../../systemd/drover.service.in', '../../systemd/drover@.service.in'),
  output: 'unit_templates.cpp', capture: true,
  command: [embed, 'setup/systemd_unit.hpp', 'drover::setup::unit_templates', '@INPUT@'])
