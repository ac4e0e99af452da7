import assert from 'node:assert/strict';
import type { Address, Socket } from '@anyloop/core';
import { unlessInterrupted } from '../toolkit/assertions.js';
import { assertPattern, KIB, pattern, seededRandom } from '../toolkit/bytes.js';
import type { Context } from '../toolkit/context.js';
import { abortSoon } from '../toolkit/situations.js';

/** An operation that takes this long has lost its bytes or its event. */
const STALLED = { timeout: 120_000 };
const MOST_EXCHANGES_PER_CONNECTION = 10;

/** Clients that connect, exchange checked messages with pauses between, and leave in every way, until they are stopped. */
export class Clients {
  readonly totals = { connections: 0, exchanges: 0, bytes: 0, resets: 0, aborts: 0, slowReads: 0 };
  readonly #random = seededRandom(1);

  constructor(
    private readonly t: Context,
    private readonly server: Address,
    /** The mean time between one connection's exchanges, in milliseconds. */
    private readonly meanPause: number,
    private readonly stop: AbortSignal,
  ) {}

  /** Keeps one connection open, replacing it whenever it ends. Rejects on the first wrong or missing byte. */
  async keepOneOpen(): Promise<void> {
    await this.#pause(this.meanPause);
    while (!this.stop.aborted) {
      const socket = await this.t.loop.connect({ ...this.server, ...STALLED });
      this.totals.connections++;
      for (let left = this.#random(MOST_EXCHANGES_PER_CONNECTION + 1); left > 0 && !this.stop.aborted; left--) {
        await this.#pause(2 * this.meanPause);
        await this.#exchange(socket);
      }
      await this.#leave(socket);
    }
  }

  #pause(longest: number): Promise<unknown> {
    return unlessInterrupted(this.t.loop.sleep(this.#random(longest), { signal: this.stop }), 'ABORT_ERR');
  }

  #oneIn(chances: number): boolean {
    return this.#random(chances) === 0;
  }

  async #exchange(socket: Socket): Promise<void> {
    const length = 1 + this.#random(this.#oneIn(100) ? 512 * KIB : this.#oneIn(10) ? 20 * KIB : KIB);
    const offset = this.#random(2 ** 30);
    await Promise.all([socket.write(pattern(length, offset), STALLED), this.#expect(socket, length, offset)]);
    this.totals.exchanges++;
    this.totals.bytes += length;
  }

  async #expect(socket: Socket, length: number, offset: number): Promise<void> {
    const slowly = this.#oneIn(20);
    // One byte more than is due, so that a repeat shows at once.
    const buffer = Buffer.alloc(Math.min(length + 1, 64 * KIB));
    let received = 0;
    while (received < length) {
      if (slowly) this.totals.slowReads++;
      if (slowly) await this.t.loop.sleep(this.#random(100));
      const count = await this.#readSome(socket, buffer);
      assert.notEqual(count, 0, `The stream ended ${length - received} bytes early`);
      assertPattern(buffer.subarray(0, count ?? 0), offset + received);
      received += count ?? 0;
    }
    assert.equal(received, length, 'More came back than was sent');
  }

  /** Gives the count, or nothing if the read was aborted or found no bytes. */
  async #readSome(socket: Socket, buffer: Buffer): Promise<number | null | undefined> {
    if (this.#oneIn(4)) return socket.readable(STALLED).then(() => socket.tryRead(buffer));
    if (!this.#oneIn(4)) return socket.read(buffer, STALLED);
    const { signal, arm } = abortSoon(this.t, this.#random(4));
    const read = unlessInterrupted(socket.read(buffer, { signal }), 'ABORT_ERR');
    arm();
    if ((await read) === undefined) this.totals.aborts++;
    return read;
  }

  async #leave(socket: Socket): Promise<void> {
    if (this.#oneIn(3)) {
      await socket.write(pattern(1 + this.#random(20 * KIB)), STALLED);
      this.totals.resets++;
      return socket.reset();
    }
    if (this.#oneIn(2)) {
      await socket.shutdown();
      assert.equal(await socket.read(Buffer.alloc(1), STALLED), 0, 'Bytes came that were never sent');
    }
    return socket.close(STALLED);
  }
}
