data = get_option('datadir')
zsh = get_option('zsh_completion_dir')
foreach shell, place : {'bash': [data / 'bash-completion/completions', 'drover'],
                        'zsh': [zsh == '' ? data / 'zsh/site-functions' : zsh, '_drover']}
  install_data('completion/drover.' + shell, install_dir: place[0], rename: place[1])
endforeach

lowdown = find_program('lowdown', required: get_option('man'))
if lowdown.found()
  # Made while configuring, so that `meson install --no-rebuild` finds them after a build of the binary alone.
  foreach page, manual : {'drover.1': ['../docs/commands.md'],
                          'drover.yaml.5': ['../docs/configuration.md', '../docs/programs.md', '../docs/logs.md']}
    install_man(configure_file(output: page, capture: true,
      input: ['man/prepare.awk', 'man' / page + '.md'] + manual,
      command: ['sh', files('man/render'), meson.project_version(), get_option('prefix') / data, '@INPUT@']))
  endforeach
elif get_option('man').auto()
  warning('lowdown is missing, so no man page will be installed')
endif
