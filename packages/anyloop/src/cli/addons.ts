import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { hostTarget } from '@anyloop/native';
import { buildAddon, hasAddonFor, withDependencies } from '@anyloop/native/build';
import { ownFolder } from './own-package.js';

// A user's compiler may know warnings that ours did not.
const VARIABLES = ['ANYLOOP_WERROR=OFF'];

/** `anyloop build`. */
export function buildAddons(): void {
  for (const { name, folder } of withDependencies(ownFolder).filter((each) => hasAddonFor(each, hostTarget))) {
    const scratch = mkdtempSync(join(tmpdir(), 'anyloop-build-'));
    try {
      const output = join(scratch, 'output');
      if (!buildAddon(folder, { output, build: join(scratch, 'build'), variables: VARIABLES })) continue;
      // The old file may be a hard link into pnpm's store, or mapped by a running process, so it is not written over.
      const installed = join(folder, 'prebuilds', hostTarget);
      rmSync(installed, { recursive: true, force: true });
      cpSync(join(output, hostTarget), installed, { recursive: true });
      console.log(`Built ${name} for ${hostTarget}`);
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }
}

/** `anyloop copy-addons`. Every target is copied, since a bundle often runs on another system than it was made on. */
export function copyAddons(bundleFolder: string): void {
  const sources = withDependencies(ownFolder)
    .map(({ folder }) => join(folder, 'prebuilds'))
    .filter((folder) => existsSync(folder));
  if (sources.length === 0) throw new Error("This installation has no addons. Run 'npx anyloop build' first.");
  const destination = join(bundleFolder, 'prebuilds');
  for (const source of sources) cpSync(source, destination, { recursive: true });
  console.log(`Copied the addons to ${destination}`);
}
