# Debian's doctest has no pkg-config file, and is only a header.
cpp.has_header('doctest/doctest.h', required: true)
# Tests take far longer to optimise than to run.
test_options = ['optimization=0']
doctest_main = static_library('doctest_main', 'main.cpp', override_options: test_options, build_by_default: false)

subdir('unit')
subdir('e2e')
