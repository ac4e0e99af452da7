// Wine shows a symbolic link as a plain folder, so Node loads a workspace package once for each link that leads to it.
// startTls refuses a socket from another copy. Preloaded, this makes every link lead to the package's own folder.
const Module = require('node:module');
const { join } = require('node:path');

const PACKAGES = join(__dirname, '../../../..');
const LINKED_FILE = /^.*\\node_modules\\(?:@anyloop\\(.+)|(anyloop\\.+))$/;
const resolveFilename = Module._resolveFilename;

Module._resolveFilename = function (...args) {
  const file = resolveFilename.apply(this, args);
  const link = LINKED_FILE.exec(file);
  return link ? join(PACKAGES, link[1] ?? link[2]) : file;
};
