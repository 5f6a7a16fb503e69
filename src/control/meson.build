parser_sources += files(
  'protocol.cpp',
)

sources += files(
  'client.cpp',
  'command_table.cpp',
  'server.cpp',
)
