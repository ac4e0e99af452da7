import { type Address, type Failure, failureOf, formatAddress } from '@anyloop/core';
import type { Range } from '../engine/random.js';
import type { World } from '../engine/world.js';
import type { Machine } from '../host/machine.js';
import { canonical, isLoopback, isWildcard, loopbackFor } from './addresses.js';
import { Route } from './route.js';

const LOOPBACK_LATENCY: Range = { min: 0.002, max: 0.04 };

/** How a packet gets to an IP address. */
export interface Way {
  target: Machine;
  route: Route;
  /** The address that it comes from, unless its socket is bound to one. */
  source: string;
  destination: string;
}

/** The hosts, their names and addresses, and the routes between them. */
export class Network {
  /** By name, in lower case. */
  readonly machines = new Map<string, Machine>();
  readonly #byAddress = new Map<string, Machine>();
  readonly #routes = new Map<string, Route>();
  readonly #world: World;
  readonly #latency: Range;

  constructor(world: World, latency: Range) {
    this.#world = world;
    this.#latency = latency;
  }

  add(machine: Machine): void {
    this.machines.set(machine.name.toLowerCase(), machine);
    this.#byAddress.set(machine.address, machine);
  }

  route(one: Machine, other: Machine): Route {
    const key = one.address < other.address ? `${one.address} ${other.address}` : `${other.address} ${one.address}`;
    const route = this.#routes.get(key) ?? new Route(this.#world, one === other ? LOOPBACK_LATENCY : this.#latency);
    this.#routes.set(key, route);
    return route;
  }

  wayTo(from: Machine, ip: string): Way | Failure {
    const literal = canonical(ip);
    const destination = isWildcard(literal) ? loopbackFor(literal) : literal;
    const isLocal = isLoopback(destination);
    const target = isLocal ? from : this.#byAddress.get(destination);
    if (!target) return failureOf('EHOSTUNREACH');
    const source = isLocal ? loopbackFor(destination) : from.address;
    return { target, route: this.route(from, target), source, destination };
  }

  /** A name's addresses, best first. As in DNS, case and a final dot do not matter. */
  resolve(name: string): string[] | undefined {
    const plain = name.toLowerCase().replace(/\.$/, '');
    if (plain === 'localhost') return ['127.0.0.1', '::1'];
    const machine = this.machines.get(plain);
    return machine && [machine.address];
  }

  /** An address for people to read. */
  nameOf(address: Address): string {
    return this.withNames(formatAddress('host' in address ? { ...address, host: canonical(address.host) } : address));
  }

  /** Puts hosts' names in place of their addresses. */
  withNames(text: string): string {
    return text.replace(/\b10(\.\d+){3}/g, (ip) => this.#byAddress.get(ip)?.name ?? ip);
  }
}
