sources += files(
  'commands.cpp',
  'fleets.cpp',
  'handover.cpp',
  'member.cpp',
  'questions.cpp',
  'reports.cpp',
  'store.cpp',
  'store_schedule.cpp',
  'summary.cpp',
)
