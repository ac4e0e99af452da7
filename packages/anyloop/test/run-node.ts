import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

/** The environment, without the settings that would steer anyloop. */
export const plainEnvironment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith('ANYLOOP_')),
);

/** Runs a command to its end, in a folder from which 'anyloop' resolves. */
export function runCommand([program, ...args]: string[], env: NodeJS.ProcessEnv = {}) {
  const options = { cwd: join(import.meta.dirname, '..'), env: { ...plainEnvironment, ...env }, timeout: 50_000 };
  const { status, stdout, stderr } = spawnSync(program, args, { ...options, encoding: 'utf8' });
  return { status, stdout: stdout.trim(), stderr };
}

/** Runs Node with these arguments. */
export const runNode = (args: string[], env?: NodeJS.ProcessEnv) => runCommand([process.execPath, ...args], env);
