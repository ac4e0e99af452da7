import type { DatagramFaults } from '../api.js';
import { Fifo } from '../engine/queues.js';
import type { Range } from '../engine/random.js';
import { TICK } from '../engine/scheduler.js';
import type { World } from '../engine/world.js';

/** A reordered or repeated datagram comes up to this many of the route's longest latencies late. */
const STRAGGLE = 4;

/** The way between two hosts, or from one to itself, in both directions. */
export class Route {
  /** Faults that are in force. Each has its own chance at every datagram. */
  readonly faults = new Set<DatagramFaults>();
  readonly #world: World;
  /** Of a one-way trip. */
  readonly latency: Range;
  #cuts = 0;
  readonly #held: (() => void)[] = [];
  #lastDatagramTime = 0;

  constructor(world: World, latency: Range) {
    this.#world = world;
    this.latency = latency;
  }

  get isCut(): boolean {
    return this.#cuts > 0;
  }

  /** A one-way trip's time, drawn anew. */
  delay(): number {
    return this.#world.random.within(this.latency);
  }

  cut(): void {
    this.#cuts++;
  }

  /** Undoes one `cut`. */
  heal(): void {
    if (--this.#cuts > 0) return;
    for (const arrive of this.#held.splice(0)) this.carry(arrive);
  }

  /** Calls `arrive` after a trip, which a cut holds up as TCP's retransmission would. */
  carry(arrive: () => void): void {
    this.#world.scheduler.after(this.delay(), () => (this.isCut ? this.#held.push(arrive) : arrive()));
  }

  /** Calls `arrive` once and in order, unless a fault strikes. `note` is told of each that does. */
  carryDatagram(arrive: () => void, note: (fate: string) => void): void {
    const { scheduler, random } = this.#world;
    const land = () => (this.isCut ? note('lost') : arrive());
    const straggle = (fate: string) =>
      scheduler.after(this.delay() + random.next() * STRAGGLE * Math.max(this.latency.max, 1), () => {
        note(fate);
        land();
      });
    if (this.isCut || this.#strikes('loss')) {
      scheduler.after(this.delay(), () => note('lost'));
      return;
    }
    if (this.#strikes('duplicate')) straggle('repeated');
    if (this.#strikes('reorder')) straggle('delayed');
    else {
      const delay = Math.max(this.delay(), this.#lastDatagramTime + TICK - scheduler.now);
      this.#lastDatagramTime = scheduler.after(delay, land).time;
    }
  }

  #strikes(kind: keyof DatagramFaults): boolean {
    for (const faults of this.faults) if (this.#world.random.chance(faults[kind] ?? 0)) return true;
    return false;
  }
}

/** One direction of a connection. Its packets arrive in order, however their trips vary. */
export class Lane {
  readonly #packets = new Fifo<() => void>();
  readonly #arrive = () => this.#packets.shift()?.();

  /** Without a route, as between Unix sockets, a packet arrives during the call that sends it. */
  constructor(readonly route?: Route) {}

  send(packet: () => void): void {
    if (!this.route) {
      packet();
      return;
    }
    this.#packets.push(packet);
    this.route.carry(this.#arrive);
  }

  /** Forgets what a cut is holding up: in a real network, only the sender would still have it. */
  dropHeld(): void {
    if (this.route?.isCut) this.#packets.clear();
  }
}
