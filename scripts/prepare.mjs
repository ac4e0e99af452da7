// Builds anyloop when npm installs it from a git URL, where there is no pnpm, and so no Turborepo to order the builds.
// In a checkout it does nothing: `pnpm build` builds there.
import { execFileSync, execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const packages = join(import.meta.dirname, '../packages');

/** npm runs this script twice, after installing and before packing, so what is built already is left alone. */
function build(name) {
  const folder = join(packages, name.replace('@anyloop/', ''));
  if (existsSync(join(folder, 'dist'))) return false;
  const { dependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  for (const each of Object.keys(dependencies ?? {})) if (each.startsWith('@anyloop/')) build(each);
  execSync('npm run build', { cwd: folder, stdio: 'inherit' });
  return true;
}

if (process.env.npm_config_user_agent?.startsWith('npm/') && build('anyloop')) {
  try {
    execFileSync(process.execPath, [join(packages, 'anyloop/bin/anyloop.js'), 'build'], { stdio: 'inherit' });
  } catch {
    console.warn("anyloop's addons did not build, so it will use the 'node' backend. Run: npx anyloop doctor");
  }
}
