sources += files(
  'commands.cpp',
  'fleets.cpp',
  'handover.cpp',
  'member.cpp',
  'questions.cpp',
  'reports.cpp',
  'store.cpp',
  'summary.cpp',
)
