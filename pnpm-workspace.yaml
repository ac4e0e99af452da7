packages:
  - packages/*
  - examples
  - bench
linkWorkspacePackages: true
