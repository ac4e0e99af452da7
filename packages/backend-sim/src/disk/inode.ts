import type { Random } from '../engine/random.js';
import { Pages } from './pages.js';

const SECTOR_SIZE = 512;

interface Write {
  position: number;
  bytes: Uint8Array;
}

type Change = Write | { size: number };

/** What became of changes that were not synced. */
export type Damage = Record<'kept' | 'torn' | 'lost', number>;

function apply(change: Change, pages: Pages): void {
  if ('size' in change) pages.resize(change.size);
  else pages.write(change.position, change.bytes);
}

/** A file's content twice over: as reads see it, and as the disk has it. */
export class Inode {
  /** What reads see. */
  cached = new Pages();
  /** How many changes it has ever had. */
  version = 0;
  readonly #durable = new Pages();
  readonly #unsynced: Change[] = [];

  constructor(
    /** The type and permission bits. */
    readonly mode: number,
    public modifiedAt: number,
  ) {}

  get isDirty(): boolean {
    return this.#unsynced.length > 0;
  }

  /** Writes bytes, which it keeps, or sets the size. */
  change(change: Change, time: number): void {
    apply(change, this.cached);
    this.#unsynced.push(change);
    this.version++;
    this.modifiedAt = time;
  }

  /** Makes the changes up to `version` durable. */
  sync(version: number): void {
    for (const change of this.#takeUpTo(version)) apply(change, this.#durable);
  }

  /**
   * Lets each change up to `version` reach the disk whole, in part or not at all, whatever became of the others.
   * Reads go on seeing them until `dropCache`, as they do on Linux after a failed `fsync`.
   */
  tear(random: Random, version = this.version): Damage {
    const damage: Damage = { kept: 0, torn: 0, lost: 0 };
    // One chance for all of them, so that losing everything and losing nothing both stay likely in a long run of writes.
    const survival = random.pick([0, 0.5, 0.9]) ?? 0;
    for (const change of this.#takeUpTo(version)) {
      if (random.chance(survival)) {
        apply(change, this.#durable);
        damage.kept++;
      } else if ('bytes' in change && change.bytes.length > 1 && random.chance(survival > 0 ? 0.6 : 0.2)) {
        this.#applyPart(change, random);
        damage.torn++;
      } else damage.lost++;
    }
    return damage;
  }

  dropCache(): void {
    this.cached = this.#durable.clone();
  }

  #takeUpTo(version: number): Change[] {
    return this.#unsynced.splice(0, this.#unsynced.length - (this.version - version));
  }

  /** Keeps a prefix of a write or some of its sectors. The file may have grown by all of it even so. */
  #applyPart({ position, bytes }: Write, random: Random): void {
    const durable = this.#durable;
    if (bytes.length <= SECTOR_SIZE || random.chance(0.5)) {
      durable.write(position, bytes.subarray(0, random.integer(1, bytes.length - 1)));
    } else {
      for (let start = 0, end = 0; start < bytes.length; start = end) {
        end = start + SECTOR_SIZE - ((position + start) % SECTOR_SIZE);
        if (random.chance(0.5)) durable.write(position + start, bytes.subarray(start, end));
      }
    }
    if (random.chance(0.25)) durable.resize(Math.max(durable.size, position + bytes.length));
  }
}
