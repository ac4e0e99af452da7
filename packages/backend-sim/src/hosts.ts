import { isIP } from 'node:net';
import { argumentError, type Loop, openLoop } from '@anyloop/core';
import type { World } from './engine/world.js';
import { backendFor } from './host/backend.js';
import { Machine } from './host/machine.js';
import { Process } from './host/process.js';
import { Network } from './net/network.js';
import type { Settings } from './options.js';
import { unknownHostError, type Waiting } from './report.js';

/** A host's life from one boot to the next crash. */
export interface Boot {
  loop: Loop;
  process: Process;
}

/** A run's machines by name, and the loops that `Sim.host` has booted on them. */
export class Hosts {
  readonly network: Network;
  readonly #world: World;
  readonly #settings: Settings;
  readonly #boots = new Map<Machine, Boot[]>();

  constructor(world: World, settings: Settings) {
    this.#world = world;
    this.#settings = settings;
    this.network = new Network(world, settings.latency);
  }

  /** The machine with this name, which is made if it is new. */
  machine(name: string): Machine {
    if (typeof name !== 'string') throw argumentError('ERR_INVALID_ARG_TYPE', 'name', "a host's name", name);
    const key = name.toLowerCase();
    const known = this.network.machines.get(key);
    if (known) return known;
    if (!/^\S*[^\s.]$/.test(key) || key === 'localhost' || isIP(key)) {
      const expected = "a host name that others can resolve, such as 'server', and not localhost or an IP address";
      throw argumentError('ERR_INVALID_ARG_VALUE', 'name', expected, name);
    }
    const machine = new Machine(name, this.#world, this.network, this.#settings.disk);
    this.network.add(machine);
    return machine;
  }

  /** The machine's present boot, or else a new one. */
  boot(machine: Machine): Boot {
    const boots = this.#boots.get(machine) ?? [];
    const latest = boots.at(-1);
    if (latest?.process.isAlive) return latest;
    const process = new Process(machine);
    const boot = { loop: openLoop(backendFor(() => process)), process };
    this.#boots.set(machine, [...boots, boot]);
    return boot;
  }

  /** What the loops wait for, the crashed ones too: a test that waits for one of those is stuck. */
  waiting(): Waiting[] {
    return [...this.#boots].flatMap(([{ name }, boots]) =>
      boots.map(({ loop, process }) => ({
        host: process.isAlive ? name : `${name} (crashed, so this never ends)`,
        holds: loop.holds().map((hold) => ({ ...hold, description: this.network.withNames(hold.description) })),
      })),
    );
  }

  /** Throws if a fault has named a host that never ran. */
  checkAllBooted(): void {
    const machines = [...this.network.machines.values()];
    const idle = machines.find(({ hasBooted, isTargeted }) => isTargeted && !hasBooted);
    const booted = machines.filter(({ hasBooted }) => hasBooted).map(({ name }) => name);
    if (idle) throw unknownHostError(idle.name, booted);
  }

  /** Stops every process. */
  halt(): void {
    for (const machine of this.network.machines.values()) machine.processes.clear();
  }
}
