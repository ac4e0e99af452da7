import type { Options, Resource } from './common.js';

/** What `stat` tells. */
export interface FileStat {
  size: number;
  /** The type and permission bits, as in node:fs. */
  mode: number;
  /** When the content last changed, in milliseconds since 1970. */
  mtimeMs: number;
}

/** An open file. It has no cursor: every read and write names its position, so they may overlap. */
export interface File extends Resource {
  /** Fills `buffer` from `position` and gives the count, which is short only at the end of the file. */
  read(buffer: Uint8Array, position: number, options?: Options): Promise<number>;
  /** Writes everything at `position`. Leave a buffer of more than 16 KiB unchanged until the promise settles. */
  write(data: Uint8Array | string | readonly Uint8Array[], position: number): Promise<void>;
  /**
   * Makes the earlier writes that succeed durable. It rejects if one that is still under way fails, but says nothing of
   * one that has failed already: check each write's own promise. Once the disk has failed a sync, all later ones fail.
   */
  sync(options?: { dataOnly?: boolean | undefined }): Promise<void>;
  stat(): Promise<FileStat>;
  /** Sets the length, after all earlier writes. */
  truncate(length: number): Promise<void>;
}
