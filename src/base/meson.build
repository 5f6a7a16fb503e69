parser_sources += files(
  'handover.cpp',
  'json.cpp',
  'text.cpp',
  'units.cpp',
)
