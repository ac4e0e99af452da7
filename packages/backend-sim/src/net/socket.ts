import { type Address, type Failure, failureOf, type InetAddress, type Result } from '@anyloop/core';
import type { Machine } from '../host/machine.js';
import { canonical, isMulticast, isWildcard } from './addresses.js';
import type { PortRequest, PortTable } from './ports.js';

/** The address of a Unix socket that has no name. */
export const UNNAMED: Address = Object.freeze({ path: '' });

/** The longest name that Linux's `sockaddr_un` holds. */
const MAX_PATH_BYTES = 107;

/** Fails if a Unix socket cannot have this name. */
export function checkSocketPath(path: string): Failure | 0 {
  return Buffer.byteLength(path) > MAX_PATH_BYTES ? failureOf('ENAMETOOLONG') : 0;
}

/** A socket as the simulated kernel has it, which may outlive its handle. */
export abstract class KernelSocket {
  local: Address = UNNAMED;
  /** Set by the reactor that watches this socket. */
  onChange: (() => void) | undefined;
  /** An error that the next call reports, and so clears. */
  protected error: Failure | 0 = 0;
  #unbind: (() => void) | undefined;

  constructor(readonly machine: Machine) {}

  /** The reactor events that hold now, of those that `interest` asks for and those that cannot be masked. */
  abstract poll(interest: number): number;

  /** Its handle has been closed. */
  abstract close(): void;

  /** Gives up its port or path. */
  unbind(): void {
    this.#unbind?.();
    this.#unbind = undefined;
  }

  /** Gives the pending error, once. */
  takeError(): Failure | 0 {
    const { error } = this;
    this.error = 0;
    return error;
  }

  toString(): string {
    return this.machine.network.nameOf(this.local);
  }

  protected changed(): void {
    this.onChange?.();
  }

  /** Takes a port or a path as `local`. */
  protected bindTo(
    address: Address,
    ports: PortTable<KernelSocket>,
    sharing: Omit<PortRequest, keyof InetAddress>,
  ): Result {
    if ('path' in address) return this.#bindPath(address.path);
    const host = canonical(address.host);
    if (!isWildcard(host) && !isMulticast(host) && !this.machine.hasAddress(host)) return failureOf('EADDRNOTAVAIL');
    const binding = ports.claim({ host, port: address.port, ...sharing }, this);
    if (typeof binding === 'number') return binding;
    this.local = { host, port: binding.port };
    this.#unbind = () => ports.release(binding);
    return 0;
  }

  #bindPath(path: string): Result {
    if (path === '') return 0;
    const { paths } = this.machine;
    const failure = checkSocketPath(path) || paths.claim(path, this);
    if (failure) return failure;
    this.local = { path };
    this.#unbind = () => paths.release(this);
    return 0;
  }
}
