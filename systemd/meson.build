binary = get_option('prefix') / get_option('bindir') / 'drover'
directory = get_option('prefix') / get_option('sysconfdir') / 'drover'
foreach unit, file : {'drover.service': 'drover.yaml', 'drover@.service': '%i.yaml'}
  configure_file(input: unit + '.in', output: unit, install_dir: 'lib/systemd/system',
    configuration: {'binary': binary, 'config': directory / file})
endforeach
