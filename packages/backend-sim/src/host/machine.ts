import type { Result } from '@anyloop/core';
import type { DiskOptions } from '../api.js';
import { Disk } from '../disk/disk.js';
import type { Subject } from '../engine/timeline.js';
import type { World } from '../engine/world.js';
import { hostAddress, isBroadcast, isLoopback } from '../net/addresses.js';
import type { Network } from '../net/network.js';
import { PathTable } from '../net/paths.js';
import { PortTable } from '../net/ports.js';
import type { KernelSocket } from '../net/socket.js';
import type { Stream } from '../net/stream.js';
import { Faults } from './faults.js';
import type { Process } from './process.js';

/** One host: its kernel's tables, its disk, and the processes that run on it. It outlasts its crashes. */
export class Machine {
  readonly address: string;
  readonly disk: Disk;
  readonly faults = new Faults();
  readonly tcpPorts: PortTable<KernelSocket>;
  readonly udpPorts: PortTable<KernelSocket>;
  readonly paths: PathTable<KernelSocket>;
  /** Those with something left to do, which includes closed ones that are still sending. */
  readonly streams = new Set<Stream>();
  readonly processes = new Set<Process>();
  hasBooted = false;
  /** Whether the test has aimed a fault at it. */
  isTargeted = false;

  constructor(
    readonly name: string,
    readonly world: World,
    readonly network: Network,
    diskOptions: DiskOptions,
  ) {
    this.address = hostAddress(network.machines.size);
    this.disk = new Disk(world, diskOptions);
    this.tcpPorts = new PortTable(world.random);
    this.udpPorts = new PortTable(world.random);
    this.paths = new PathTable(this.disk);
  }

  /** Whether a socket here can be bound to `ip`. */
  hasAddress(ip: string): boolean {
    return ip === this.address || isLoopback(ip) || isBroadcast(ip);
  }

  /** The connections that lead from here to `other`. */
  streamsTo(other: Machine): Stream[] {
    const route = this.network.route(this, other);
    return [...this.streams].filter(({ lane }) => lane.route === route);
  }

  record(event: string, subject: Subject, result?: Result, bytes?: Uint8Array, start?: number): void {
    this.world.timeline.record(this.name, event, subject, result, bytes, start);
  }

  crash(silent: boolean): void {
    this.record('CRASH', silent ? 'without resets' : '');
    this.paths.abandon();
    for (const stream of this.streams) {
      if (silent) stream.vanish();
      else stream.reset();
    }
    for (const process of this.processes) process.kill();
    this.disk.crash((damage) => this.record('DAMAGE', damage));
  }
}
