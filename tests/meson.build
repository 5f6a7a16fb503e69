doctest = dependency('doctest', include_type: 'system')
doctest_main = static_library('doctest_main', 'main.cpp', dependencies: doctest, override_options: ['optimization=0'])

subdir('unit')
subdir('e2e')
