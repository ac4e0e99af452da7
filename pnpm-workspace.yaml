packages:
  - packages/*
  - examples
  - bench
linkWorkspacePackages: true
# esbuild works without its install script.
allowBuilds:
  esbuild: false
