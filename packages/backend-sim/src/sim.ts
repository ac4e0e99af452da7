import { argumentError } from '@anyloop/core';
import type { Sim } from './api.js';
import { Random } from './engine/random.js';
import { backendFor } from './host/backend.js';
import type { Machine } from './host/machine.js';
import { Process } from './host/process.js';
import { parse, schemas } from './options.js';
import type { Run } from './run.js';

/** Throws unless `value` is a function. */
export function checkFunction(name: string, value: unknown): void {
  if (typeof value !== 'function') throw argumentError('ERR_INVALID_ARG_TYPE', name, 'a function', value);
}

function once(action: () => void): () => void {
  let isDone = false;
  return () => {
    if (!isDone) action();
    isDone = true;
  };
}

/** The test's view of a run. Its methods need no `this`, so a test may destructure them. */
export function createSim(run: Run): Sim {
  const { hosts, world, settings } = run;
  // A generator of its own, so that the test's choices stay the same when the code under test does different I/O.
  const random = new Random(settings.seed, 1);

  function target(name: string): Machine {
    const machine = hosts.machine(name);
    machine.isTargeted = true;
    return machine;
  }

  function between(a: string, b: string) {
    const [one, other] = [target(a), target(b)];
    return {
      route: hosts.network.route(one, other),
      streams: () => new Set([...one.streamsTo(other), ...other.streamsTo(one)]),
      record: (event: string, detail = '') => one.record(event, `${one.name} ↔ ${other.name} ${detail}`),
    };
  }

  return {
    seed: settings.seed,
    host: (name) => hosts.boot(hosts.machine(name)).loop,
    address: (name) => hosts.machine(name).address,

    backend(name) {
      const machine = hosts.machine(name);
      return backendFor(() => new Process(machine));
    },

    spawn(name, task) {
      checkFunction('task', task);
      const { loop } = hosts.boot(hosts.machine(name));
      run.supervise(() => task(loop));
    },

    async run(name, task) {
      checkFunction('task', task);
      return run.programs().start(hosts.boot(hosts.machine(name)), task);
    },

    partition(a, b) {
      const { route, streams, record } = between(a, b);
      record('PARTITION');
      route.cut();
      for (const stream of streams()) stream.checkPeer();
      return once(() => {
        record('HEAL');
        route.heal();
      });
    },

    degrade(a, b, options) {
      const faults = parse(schemas.faults, options, 'sim.degrade');
      const { route, record } = between(a, b);
      record('DEGRADE', JSON.stringify(faults));
      route.faults.add(faults);
      return once(() => {
        record('RESTORE');
        route.faults.delete(faults);
      });
    },

    reset(a, b) {
      const { streams, record } = between(a, b);
      record('RESET');
      for (const stream of streams()) stream.reset();
    },

    fail(name, syscall, code) {
      const machine = target(name);
      machine.faults.arm(syscall, code);
      machine.record('FAULT', `the next ${syscall} fails with ${code}`);
    },

    crash(name, options = {}) {
      const { silent } = parse(schemas.crash, options, 'sim.crash');
      target(name).crash(silent);
    },

    random: () => random.next(),
    now: () => world.scheduler.now,
    real: (work) => run.real(work),
    log: (text) => world.timeline.record('', 'log', String(text)),
    timeline: () => world.timeline.toString(),
  };
}
