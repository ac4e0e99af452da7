import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** One of anyloop's packages, as installed. */
export interface Package {
  name: string;
  version: string;
  folder: string;
  dependencies?: Record<string, string>;
  /** A package with an addon lists the platforms that it is for, or those that it is not for, each after a `!`. */
  binary?: { platforms: string[] };
}

/** Reads the manifest in `folder`. */
export function readPackage(folder: string): Package {
  return { ...JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')), folder };
}

/** The package in `folder` and those of anyloop's that it needs, each after its own dependencies. */
export function withDependencies(folder: string, found = new Map<string, Package>()): Package[] {
  if (!found.has(folder)) {
    const manifest = readPackage(folder);
    for (const name of Object.keys(manifest.dependencies ?? {}).filter((each) => each.startsWith('@anyloop/'))) {
      withDependencies(dirname(require.resolve(`${name}/package.json`, { paths: [folder] })), found);
    }
    found.set(folder, manifest);
  }
  return [...found.values()];
}

/** Whether the package has an addon for a target such as `linux-x64`. */
export function hasAddonFor({ binary }: Package, target: string): boolean {
  if (!binary) return false;
  const platform = target.split('-')[0] as string;
  if (binary.platforms.some((each) => each.startsWith('!'))) return !binary.platforms.includes(`!${platform}`);
  return binary.platforms.includes(platform);
}
