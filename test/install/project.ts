import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll } from 'vitest';

export const root = join(import.meta.dirname, '../..');

/** The folders in packages/ that are published. */
export const folders = readdirSync(join(root, 'packages')).filter(
  (folder) => !JSON.parse(readFileSync(join(root, 'packages', folder, 'package.json'), 'utf8')).private,
);

/** What `auto` picks on Linux, with or without io_uring. */
export const NATIVE = /^(uring|epoll)$/;

/** A user's environment has nothing that leads back to the checkout. */
const userEnvironment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(ANYLOOP_|NODE_PATH$|npm_config_user_agent$)/.test(name)),
);

const projects: Project[] = [];
afterAll(() => {
  for (const { folder } of projects) rmSync(folder, { recursive: true, force: true });
});

/** Runs a command in `cwd`, and gives what it printed. */
export async function run(cwd: string, [program, ...args]: string[], env: NodeJS.ProcessEnv = {}): Promise<string> {
  const options = { cwd, env: { ...userEnvironment, ...env }, maxBuffer: Infinity };
  const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout.trim();
}

/** A user's empty project, outside the checkout, which lasts until the test file ends. */
export class Project {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'anyloop-project-')));

  constructor() {
    projects.push(this);
    this.write('package.json', '{ "private": true }');
    this.addFixture('echo.mjs');
  }

  path(...parts: string[]): string {
    return join(this.folder, ...parts);
  }

  write(name: string, text: string): void {
    writeFileSync(this.path(name), text);
  }

  addFixture(name: string, as = name): void {
    cpSync(join(import.meta.dirname, name), this.path(as));
  }

  run(command: string[], env?: NodeJS.ProcessEnv): Promise<string> {
    return run(this.folder, command, env);
  }

  /** Gives the name of the backend that echoed. */
  echo(env?: NodeJS.ProcessEnv): Promise<string> {
    return this.run(['node', 'echo.mjs'], env);
  }

  /** Sleeps for a virtual minute, and gives the time. */
  simulate(): Promise<string> {
    const program = `import { simulate } from 'anyloop/sim';
      await simulate(async (sim) => {
        const loop = sim.host('a');
        await loop.sleep(60_000);
        console.log(loop.now());
      });`;
    return this.run(['node', '--input-type=module', '-e', program]);
  }
}
