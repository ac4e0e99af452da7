import { type Failure, failureOf, type Result } from '@anyloop/core';
import type { Disk } from '../disk/disk.js';
import type { Inode } from '../disk/inode.js';

/** One host's named Unix sockets. All but the abstract ones are found through a file on its disk. */
export class PathTable<T> {
  readonly #disk: Disk;
  readonly #owners = new Map<Inode | string, T>();
  readonly #claims = new Map<T, { path: string; key: Inode | string }>();

  constructor(disk: Disk) {
    this.#disk = disk;
  }

  claim(path: string, owner: T): Result {
    const key = path.startsWith('\0') ? path : this.#disk.createSocketFile(path);
    if (typeof key === 'number') return key;
    if (this.#owners.has(key)) return failureOf('EADDRINUSE');
    this.#owners.set(key, owner);
    this.#claims.set(owner, { path, key });
    return 0;
  }

  /** Frees the name, and removes the socket file if it is still the one that `claim` made. */
  release(owner: T): void {
    const claim = this.#claims.get(owner);
    if (!claim) return;
    this.#claims.delete(owner);
    this.#owners.delete(claim.key);
    if (this.#disk.lookUp(claim.path) === claim.key) this.#disk.remove(claim.path);
  }

  /** Frees every name and leaves the socket files behind, as a crash does. */
  abandon(): void {
    this.#owners.clear();
    this.#claims.clear();
  }

  find(path: string): T | Failure {
    const key = path.startsWith('\0') ? path : this.#disk.lookUp(path);
    return typeof key === 'number' ? key : (this.#owners.get(key) ?? failureOf('ECONNREFUSED'));
  }
}
