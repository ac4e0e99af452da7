import { constants } from 'node:fs';
import { posix } from 'node:path';
import { type Failure, failureOf, type Result } from '@anyloop/core';
import type { DiskOptions } from '../api.js';
import type { World } from '../engine/world.js';
import { type Damage, Inode } from './inode.js';

const { O_CREAT, O_EXCL } = constants;
const FILE_TYPE = 0o170000;
const REGULAR_FILE = 0o100000;
const SOCKET_FILE = 0o140000;
const UMASK = 0o022;
const MAX_NAME_BYTES = 255;
const ENOENT = failureOf('ENOENT');

/** One atomic change of names: a creation has only `to`, and a removal only `from`. */
interface NameChange {
  inode: Inode;
  from?: string;
  to?: string;
}

function apply({ inode, from, to }: NameChange, names: Map<string, Inode>): void {
  if (from) names.delete(from);
  if (to) names.set(to, inode);
}

/** Relative paths start at the root, so that the real working directory has no part in a run. */
function absolute(path: string): string {
  return posix.resolve('/', path);
}

function ancestorsOf(path: string): string[] {
  return path === '/' ? [] : [posix.dirname(path), ...ancestorsOf(posix.dirname(path))];
}

/** One host's files. Changes of names go through a journal, of which a crash keeps some first part. */
export class Disk {
  /** How many changes of names there have ever been. */
  version = 0;
  readonly #world: World;
  readonly #options: DiskOptions;
  readonly #directories: Set<string>;
  readonly #durableNames = new Map<string, Inode>();
  #names = new Map<string, Inode>();
  readonly #journal: NameChange[] = [];

  constructor(world: World, options: DiskOptions) {
    this.#world = world;
    this.#options = options;
    const listed = options.directories?.map(absolute) ?? [];
    this.#directories = new Set(['/', ...listed, ...listed.flatMap(ancestorsOf)]);
  }

  lookUp(path: string): Inode | Failure {
    const name = absolute(path);
    return this.#names.get(name) ?? (this.#checkName(name) || ENOENT);
  }

  open(path: string, flags: number, mode: number): Inode | Failure {
    if (path === '') return ENOENT;
    const found = this.lookUp(path);
    if (found === ENOENT && flags & O_CREAT) return this.#create(path, REGULAR_FILE | (mode & 0o7777 & ~UMASK));
    if (typeof found === 'number') return found;
    if (flags & O_CREAT && flags & O_EXCL) return failureOf('EEXIST');
    return (found.mode & FILE_TYPE) === SOCKET_FILE ? failureOf('ENXIO') : found;
  }

  createSocketFile(path: string): Inode | Failure {
    return typeof this.lookUp(path) === 'number' ? this.#create(path, SOCKET_FILE | 0o755) : failureOf('EADDRINUSE');
  }

  rename(from: string, to: string): Result {
    const inode = this.lookUp(from);
    return typeof inode === 'number' ? inode : this.#change({ inode, from: absolute(from), to: absolute(to) });
  }

  remove(path: string): Result {
    const inode = this.lookUp(path);
    return typeof inode === 'number' ? inode : this.#change({ inode, from: absolute(path) });
  }

  /** Makes a file's changes up to `version` durable. */
  syncFile(inode: Inode, version: number): void {
    inode.sync(version);
    if (!this.#options.strictSync) this.#commitThrough((change) => change.inode === inode && !change.from);
  }

  /** Makes a directory's changes up to `version` durable. */
  syncDirectory(path: string, version: number): Result {
    const directory = absolute(path);
    if (this.#names.has(directory)) return failureOf('ENOTDIR');
    if (this.#options.directories && !this.#directories.has(directory)) return ENOENT;
    const isInside = (name?: string) => name !== undefined && posix.dirname(name) === directory;
    const count = this.#journal.length - (this.version - version);
    this.#commitThrough(({ from, to }, index) => index < count && (isInside(from) || isInside(to)));
    return 0;
  }

  /** Loses power, and tells `report` what that cost each file. */
  crash(report: (text: string) => void): void {
    const { random } = this.#world;
    this.#commit(random.integer(0, this.#journal.length));
    for (const { from, to } of this.#journal.splice(0)) {
      report(from && to ? `renaming of ${from} to ${to} lost` : `${to ? 'creation' : 'removal'} of ${to ?? from} lost`);
    }
    this.#names = new Map(this.#durableNames);
    for (const [name, inode] of this.#names) {
      if (inode.isDirty) report(`unsynced writes to ${name}: ${describeDamage(inode.tear(random))}`);
      inode.dropCache();
    }
  }

  #create(path: string, mode: number): Inode | Failure {
    const inode = new Inode(mode, this.#world.scheduler.now);
    return this.#change({ inode, to: absolute(path) }) || inode;
  }

  #change(change: NameChange): Result {
    if (change.to) {
      const failure = this.#checkName(change.to);
      if (failure) return failure;
      for (const directory of ancestorsOf(change.to)) this.#directories.add(directory);
    }
    apply(change, this.#names);
    this.#journal.push(change);
    this.version++;
    return 0;
  }

  /** Fails if no file can have this name. */
  #checkName(name: string): Failure | 0 {
    if (this.#directories.has(name)) return failureOf('EISDIR');
    if (Buffer.byteLength(posix.basename(name)) > MAX_NAME_BYTES) return failureOf('ENAMETOOLONG');
    if (ancestorsOf(name).some((ancestor) => this.#names.has(ancestor))) return failureOf('ENOTDIR');
    return this.#options.directories && !this.#directories.has(posix.dirname(name)) ? ENOENT : 0;
  }

  #commitThrough(isWanted: (change: NameChange, index: number) => boolean): void {
    this.#commit(this.#journal.findLastIndex(isWanted) + 1);
  }

  #commit(count: number): void {
    for (const change of this.#journal.splice(0, count)) apply(change, this.#durableNames);
  }
}

function describeDamage({ kept, torn, lost }: Damage): string {
  return `${kept} kept, ${torn} torn, ${lost} lost`;
}
