import { type Failure, failureOf, type InetAddress } from '@anyloop/core';
import type { Random } from '../engine/random.js';
import { isV6 } from './addresses.js';

/** Linux's range for ports that it picks itself. */
const FIRST_EPHEMERAL = 32_768;
const EPHEMERAL_COUNT = 28_232;

/** A wish for a port; for any free one if `port` is 0. */
export interface PortRequest extends InetAddress {
  /** Bindings that all say so may overlap. */
  shared: boolean;
  ipv6Only: boolean;
}

/** A port that `owner` holds. */
export interface Binding<T> extends PortRequest {
  owner: T;
}

function covers(binding: PortRequest, ip: string): boolean {
  if (binding.host === '::') return isV6(ip) || !binding.ipv6Only;
  return binding.host === '0.0.0.0' ? !isV6(ip) : binding.host === ip;
}

function conflict(one: PortRequest, other: PortRequest): boolean {
  return !(one.shared && other.shared) && (covers(one, other.host) || covers(other, one.host));
}

/** One host's ports of one protocol. */
export class PortTable<T> {
  readonly #bindings = new Map<number, Binding<T>[]>();
  readonly #random: Random;

  constructor(random: Random) {
    this.#random = random;
  }

  claim(request: PortRequest, owner: T): Binding<T> | Failure {
    const port = request.port || this.#freePort();
    if (port === undefined) return failureOf('EADDRNOTAVAIL');
    const holders = this.#bindings.get(port) ?? [];
    if (holders.some((holder) => conflict(holder, request))) return failureOf('EADDRINUSE');
    const binding = { host: request.host, port, shared: request.shared, ipv6Only: request.ipv6Only, owner };
    this.#bindings.set(port, [...holders, binding]);
    return binding;
  }

  release(binding: Binding<T>): void {
    const others = this.#bindings.get(binding.port)?.filter((holder) => holder !== binding);
    if (others?.length) this.#bindings.set(binding.port, others);
    else this.#bindings.delete(binding.port);
  }

  /** All that may receive what is sent to an address. */
  find({ host, port }: InetAddress): T[] {
    return (this.#bindings.get(port) ?? []).filter((binding) => covers(binding, host)).map(({ owner }) => owner);
  }

  #freePort(): number | undefined {
    const start = this.#random.integer(0, EPHEMERAL_COUNT - 1);
    for (let step = 0; step < EPHEMERAL_COUNT; step++) {
      const port = FIRST_EPHEMERAL + ((start + step) % EPHEMERAL_COUNT);
      if (!this.#bindings.has(port)) return port;
    }
    return undefined;
  }
}
