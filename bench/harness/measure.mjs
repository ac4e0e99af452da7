// Measures one workload: readies every subject, then lets them take turns, so that drift reaches all alike.
import { median } from 'simple-statistics';
import { fileOf } from './fixtures.mjs';
import { native } from './native.mjs';
import { cores, Process } from './processes.mjs';

/** One subject on one workload, and the processes that this takes. */
class Trial {
  #processes = [];
  #server;
  samples = [];
  error;

  constructor(workload, subject, parameters, seconds) {
    Object.assign(this, { workload, subject, parameters, seconds });
  }

  #own(child) {
    this.#processes.push(child);
    return child;
  }

  /** Starts the subject's program, after the C server that it talks to, if any. */
  async start() {
    const { workload, subject } = this;
    const spawn = (command) => this.#own(new Process(cores.load, command));
    const parameters = { ...this.parameters };
    if (workload.upstream) {
      const { tls } = parameters;
      const identity = tls ? [fileOf(tls.key + tls.cert)] : [];
      const upstream = spawn([native('epoll-server', tls), workload.upstream, ...identity]);
      parameters.upstream = (await upstream.answer()).port;
    }
    this.#server = this.#own(await subject.launch(programFor(workload, subject), parameters));
    const { port } = await this.#server.answer();
    return { server: this.#server, port, spawn };
  }

  /** Runs a step. A failure ends this trial and leaves the others running. */
  async attempt(step) {
    if (this.error) return;
    try {
      await step();
    } catch (error) {
      await this.stop();
      this.error = [...new Set([error.message, this.#server?.stderr.trim()])].join('\n').trim();
    }
  }

  async stop() {
    while (this.#processes.length > 0) await this.#processes.pop().stop();
  }
}

/** The program that a subject runs for a workload, if it takes part. */
export const programFor = (workload, { family }) =>
  family === 'anyloop' ? workload.program : workload.peers?.[family];

/** Starts every subject once, and gives the trials after their rounds. */
async function sitting(workload, subjects, parameters, { seconds, rounds }) {
  const trials = subjects.map((subject) => new Trial(workload, subject, parameters, seconds));
  const samplers = new Map();
  for (const trial of trials) await trial.attempt(async () => samplers.set(trial, await workload.meter.ready(trial)));
  for (let round = 0; round < (workload.meter.rounds ?? rounds); round++) {
    for (const trial of round % 2 ? trials.toReversed() : trials) {
      await trial.attempt(async () => trial.samples.push(await samplers.get(trial)()));
    }
  }
  await Promise.all(trials.map((trial) => trial.stop()));
  return trials;
}

/** The median of each figure over one subject's trials, and every sample by its sitting. */
function resultOf(trials) {
  const { error } = trials.find((trial) => trial.error) ?? {};
  if (error) return { error };
  const sittings = trials.map((trial) => trial.samples);
  const samples = sittings.flat();
  const figures = Object.keys(samples[0]).filter((figure) => samples[0][figure] !== undefined);
  const medians = figures.map((figure) => [figure, median(samples.map((sample) => sample[figure]))]);
  return { ...Object.fromEntries(medians), sittings };
}

/** Gives each subject's result by its name. Two processes of one program differ by some percent, hence `sittings`. */
export async function measure(workload, subjects, { sittings = workload.headline ? 5 : 3, ...turns }) {
  const parameters = { ...workload.parameters, ...(await workload.prepare?.()) };
  const trials = [];
  for (let count = 0; count < sittings; count++) trials.push(...(await sitting(workload, subjects, parameters, turns)));
  return Object.fromEntries(
    subjects.map((one) => [one.name, resultOf(trials.filter(({ subject }) => subject === one))]),
  );
}
