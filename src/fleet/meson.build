sources += files(
  'fleets.cpp',
  'member.cpp',
  'reports.cpp',
  'store.cpp',
)
