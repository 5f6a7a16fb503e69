# Only what the parsers need is built again with the fuzzer's instrumentation.
flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
parsers = static_library('parsers', parser_sources, cpp_args: flags, include_directories: source_root, dependencies: libraries)

fuzzers = []
foreach name : ['config', 'control', 'messages']
  fuzzers += executable(name, name + '.cpp',
    cpp_args: flags + ['-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())],
    link_args: flags,
    link_with: parsers,
    include_directories: source_root,
    dependencies: libraries)
endforeach
alias_target('fuzzers', fuzzers)
