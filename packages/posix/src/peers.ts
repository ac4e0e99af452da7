import type { Address, Handle } from '@anyloop/core';
import type { Sockaddr } from './sockaddr.js';

/**
 * The address of each TCP peer, as `accept` gave it. The kernel forgets it at a reset, which is just when a server
 * wants to log it. Raw bytes in one table cost an idle connection far less than an object would.
 */
export class PeerTable {
  private table = Buffer.alloc(0);

  constructor(
    private readonly sockaddr: Sockaddr,
    private readonly stride: number,
  ) {}

  /** Keeps what is in `sockaddr.bytes`. */
  remember(fd: Handle): void {
    const start = fd * this.stride;
    if (start >= this.table.length) {
      const larger = Buffer.alloc((fd + 64) * 2 * this.stride);
      larger.set(this.table);
      this.table = larger;
    }
    const { table, stride } = this;
    const { bytes } = this.sockaddr;
    for (let index = 0; index < stride; index++) table[start + index] = bytes[index] as number;
  }

  recall(fd: Handle): Address | undefined {
    const start = fd * this.stride;
    if (start >= this.table.length || !this.sockaddr.isInet(this.table, start)) return undefined;
    return this.sockaddr.decode(this.table, start, this.stride);
  }

  forget(fd: Handle): void {
    const start = fd * this.stride;
    if (start < this.table.length) this.table.writeUInt16LE(0, start);
  }
}
