parser_sources += files(
  'text.cpp',
  'units.cpp',
)
