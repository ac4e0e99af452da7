import { existsSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';

/**
 * Where the running Node may have the headers of the libraries that it uses, best first.
 *
 * The builds from nodejs.org contain libuv and OpenSSL, and keep their headers in `include/node`. Those of Homebrew,
 * FreeBSD, conda-forge and most Linux distributions use shared libraries, whose headers are elsewhere.
 */
function headerFolders(): string[] {
  const prefix = resolve(realpathSync(process.execPath), '../..');
  const usedToBuildNode = process.config.target_defaults?.include_dirs ?? [];
  // Homebrew installs each package in <root>/Cellar/<name>/<version>, and links its headers into <root>/include.
  const [root = prefix] = prefix.split('/Cellar/');
  return [join(prefix, 'include/node'), ...usedToBuildNode, join(root, 'include')];
}

/** The include folder that has the running Node's version of a header, such as `uv.h` or `openssl/ssl.h`. */
export function findHeaderFolder(header: string): string | undefined {
  return headerFolders().find((folder) => existsSync(join(folder, header)));
}
