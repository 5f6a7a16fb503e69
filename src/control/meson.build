parser_sources += files(
  'protocol.cpp',
)

sources += files(
  'client.cpp',
  'server.cpp',
)
