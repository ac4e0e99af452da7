// Starts processes on a chosen core, talks to them in lines of JSON, and leaves none behind.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';

// Only Linux can run the benchmark, but any system can load these modules to make a report.
const status = process.platform === 'linux' ? readFileSync('/proc/self/status', 'utf8') : '';
const allowed = /Cpus_allowed_list:\s*(.*)/.exec(status)?.[1].match(/\d+/g) ?? [];
/** The subject has one core for all its threads, and whatever loads it has another. */
export const cores = { subject: allowed.at(-1), load: allowed[0] };

const ANSWER_TIMEOUT = 60_000;
const running = new Set();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

/** Runs a command to its end on the load's core, and gives what it printed. */
export async function run(...command) {
  const { stdout } = await promisify(execFile)('taskset', ['-c', cores.load, ...command.map(String)]);
  return stdout;
}

/** A process that runs until it is stopped. */
export class Process {
  #child;
  #lines;
  #closed;
  stderr = '';

  constructor(core, command, env = {}) {
    this.#child = spawn('taskset', ['-c', core, ...command.map(String)], { env: { ...process.env, ...env } });
    this.#lines = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
    this.#child.stderr.on('data', (text) => (this.stderr += text));
    this.#child.stdin.on('error', () => {}); // `line` reports a process that has ended.
    this.#closed = once(this.#child, 'close').then(() => running.delete(this.#child));
    running.add(this.#child);
  }

  get pid() {
    return this.#child.pid;
  }

  /** The next line that the process prints. Rejects with its error output if it ends instead. */
  async line() {
    const timer = setTimeout(() => {
      this.stderr += `no answer in ${ANSWER_TIMEOUT / 1000} s`;
      this.stop();
    }, ANSWER_TIMEOUT);
    const { value, done } = await this.#lines.next().finally(() => clearTimeout(timer));
    if (!done) return value;
    await this.#closed;
    throw new Error(this.stderr.trim() || `ended with ${this.#child.signalCode ?? this.#child.exitCode}`);
  }

  async answer() {
    return JSON.parse(await this.line());
  }

  ask(question) {
    this.#child.stdin.write(`${question}\n`);
    return this.answer();
  }

  async stop(signal = 'SIGKILL') {
    this.#child.kill(signal);
    await this.#closed;
  }
}
