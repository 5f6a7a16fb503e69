programs:
  top: {command: sleep 1}
