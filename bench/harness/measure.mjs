// Measures one workload: readies every subject, then lets them take turns, so that drift reaches all alike.
import { median } from 'simple-statistics';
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
    if (workload.upstream)
      parameters.upstream = (await spawn([native('epoll-server'), workload.upstream]).answer()).port;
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

  /** The median of each figure, and every round's cost. */
  get result() {
    if (this.error) return { error: this.error };
    const column = (figure) => this.samples.map((sample) => sample[figure]);
    const figures = Object.keys(this.samples[0]).filter((figure) => this.samples[0][figure] !== undefined);
    const medians = Object.fromEntries(figures.map((figure) => [figure, median(column(figure))]));
    return { ...medians, costs: column('cost') };
  }
}

/** The program that a subject runs for a workload, if it takes part. */
export const programFor = (workload, { family }) =>
  family === 'anyloop' ? workload.program : workload.peers?.[family];

/** Gives each subject's result by its name. */
export async function measure(workload, subjects, { seconds, rounds }) {
  const parameters = { ...workload.parameters, ...(await workload.prepare?.()) };
  const trials = subjects.map((subject) => new Trial(workload, subject, parameters, seconds));
  const samplers = new Map();
  for (const trial of trials) await trial.attempt(async () => samplers.set(trial, await workload.meter.ready(trial)));
  for (let round = 0; round < (workload.meter.rounds ?? rounds); round++) {
    for (const trial of round % 2 ? trials.toReversed() : trials) {
      await trial.attempt(async () => trial.samples.push(await samplers.get(trial)()));
    }
  }
  await Promise.all(trials.map((trial) => trial.stop()));
  return Object.fromEntries(trials.map((trial) => [trial.subject.name, trial.result]));
}
