packages:
  - packages/*
  - examples
  - bench
linkWorkspacePackages: true
# The root has the same name and version, so that a git URL installs. Within the checkout the name means the package.
overrides:
  anyloop: link:packages/anyloop
# esbuild works without its install script.
allowBuilds:
  esbuild: false
