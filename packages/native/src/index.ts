import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { backendUnavailable } from '@anyloop/core';

export { mayHaveSeccompFilter } from './seccomp.js';

function usesMusl(): boolean {
  const [glibc, musl] =
    process.arch === 'arm64'
      ? ['/lib/ld-linux-aarch64.so.1', '/lib/ld-musl-aarch64.so.1']
      : ['/lib64/ld-linux-x86-64.so.2', '/lib/ld-musl-x86_64.so.1'];
  // Under Node's permission model, even looking for these files may be forbidden.
  if (!process.permission) {
    if (!existsSync(musl)) return false;
    if (!existsSync(glibc)) return true;
  }
  // The process itself knows, but its report is too slow to make every time.
  const report = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  return report.header.glibcVersionRuntime === undefined;
}

/** The folder name of this host's binaries, such as `linux-x64` or `linux-arm64-musl`. */
export const hostTarget: string = `${process.platform}-${process.arch}${
  process.platform === 'linux' && usesMusl() ? '-musl' : ''
}`;

function addonFolder(packageFolder: string): string {
  // Only in a bundle does another package's code share this file's folder. What lies above a bundle is not anyloop's
  // and may be anyone's, as /tmp is, so nothing is loaded from there.
  const bundled = resolve(packageFolder) === dirname(__dirname);
  return process.env.ANYLOOP_ADDON_DIR?.trim() || join(bundled ? __dirname : packageFolder, 'prebuilds');
}

/**
 * Loads `<target>/<name>.node` from `ANYLOOP_ADDON_DIR`, or else from the `prebuilds` in `packageFolder` or beside the
 * bundle that this code is part of. Throws an error whose message says why it cannot.
 */
export function loadAddon<Addon>(packageFolder: string, name: string): Addon {
  const path = resolve(addonFolder(packageFolder), hostTarget, `${name}.node`);
  if (!existsSync(path)) throw new Error(`there is no binary for ${hostTarget} at ${path}`);
  // Unlike `require`, this is left alone by bundlers.
  const addon = { exports: {} };
  process.dlopen(addon, path);
  return addon.exports as Addon;
}

const REMEDY =
  "Allow addons, and get the binaries with 'npx anyloop build' (for a bundle: 'npx anyloop copy-addons <its folder>'), " +
  "or use the 'node' backend.";

const addons = new Map<string, unknown>();

/** Loads the addon `name` of the package whose dist/ is `distFolder`, once, or says that `backend` is unavailable. */
export function requireAddon<Addon>(backend: string, distFolder: string, name: string): Addon {
  try {
    // Copied, because V8 keeps an object that got its properties one by one as a slow dictionary.
    if (!addons.has(name)) addons.set(name, { ...loadAddon<object>(join(distFolder, '..'), name) });
    return addons.get(name) as Addon;
  } catch (error) {
    throw backendUnavailable(backend, `its addon did not load: ${(error as Error).message}`, REMEDY, error);
  }
}
