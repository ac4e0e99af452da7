import type { Handle, LoopPort, Result } from '@anyloop/core';
import { Waker } from '@anyloop/posix';
import type { UringAddon } from './addon.js';

const BATCH_SIZE = 2048;
const PAYLOAD_SIZE = 256 * 1024;
const NO_BYTES = new Uint8Array(0);

/** Gets the completions for one descriptor. */
export interface RingClient {
  /** With a positive `result`, that many bytes start at `start`. `more` says that the receive goes on. */
  receiveCompleted(result: Result, payload: Uint8Array, start: number, more: boolean): void;
  sendCompleted(result: Result): void;
  cancelCompleted(): void;
  /** Cancels its receive, and goes on without the ring. */
  leave(): void;
}

/** Collects a round's requests, submits them in one system call, and hands out the completions. */
export class Ring {
  /** By descriptor. One stays open until its last completion, so its number is all the token that it needs. */
  private readonly clients: (RingClient | undefined)[] = [];
  private readonly waker: Waker;
  private requests: Int32Array;
  private submitted = 0;
  private queued = 0;
  /** A submission sends from one block of memory. These are the blocks of the queued sends, each with its first request. */
  private blocks: { bytes: Uint8Array; first: number }[] = [];
  private readonly completions: Int32Array;
  private payload = Buffer.allocUnsafeSlow(PAYLOAD_SIZE);
  /** Fields, not locals: a handler that calls `process.exit()` flushes from inside a delivery. */
  private delivering = false;
  private cursor = 0;
  private end = 0;

  constructor(
    private readonly addon: UringAddon,
    private readonly id: number,
    private readonly port: LoopPort,
    readonly isMultishot: boolean,
  ) {
    this.requests = new Int32Array(256 * addon.REQUEST_WORDS);
    this.completions = new Int32Array(BATCH_SIZE * addon.COMPLETION_WORDS);
    this.waker = new Waker('uring', addon.descriptor(id), () => port.batch(this.reap));
  }

  /** Has `client` get the completions for `fd`, until `forget`. */
  join(fd: Handle, client: RingClient): void {
    const { clients } = this;
    while (clients.length <= fd) clients.push(undefined);
    clients[fd] = client;
  }

  forget(fd: Handle): void {
    if (fd < this.clients.length) this.clients[fd] = undefined;
  }

  evictAll(): void {
    for (const client of this.clients) client?.leave();
  }

  receive(fd: Handle): void {
    this.queue(this.addon.OP_RECEIVE, fd, 0, 0);
  }

  cancelReceive(fd: Handle): void {
    this.queue(this.addon.OP_CANCEL, fd, 0, 0);
  }

  /** The bytes must stay unchanged until the send has completed. */
  send(fd: Handle, bytes: Uint8Array, start: number, length: number): void {
    const { blocks } = this;
    if (blocks.at(-1)?.bytes !== bytes) blocks.push({ bytes, first: this.queued });
    this.queue(this.addon.OP_SEND, fd, start, length);
  }

  flush(): void {
    // The rest of that delivery may answer sends that others wait behind.
    if (this.delivering) this.reap();
    // What the completions ask for meanwhile waits for the next round, or a flood would never let this end.
    const end = this.queued;
    if (end === 0) return;
    while (this.submitted < end) {
      const { blocks } = this;
      while ((blocks[1]?.first ?? Infinity) <= this.submitted) blocks.shift();
      const upTo = Math.min(blocks[1]?.first ?? end, end);
      const taken = this.addon.submit(this.id, this.requests, this.submitted, upTo, blocks[0]?.bytes ?? NO_BYTES);
      if (taken > 0) this.submitted += taken;
      // Sends have completed by now, and reaping makes room in a kernel that refused for lack of it.
      this.reap();
      if (taken <= 0) break;
    }
    const words = this.addon.REQUEST_WORDS;
    this.queued -= this.submitted;
    if (this.queued === 0) this.blocks = [];
    else {
      this.requests.copyWithin(0, this.submitted * words, (this.submitted + this.queued) * words);
      for (const block of this.blocks) block.first -= this.submitted;
      this.port.requestFlush();
    }
    this.submitted = 0;
  }

  close(): void {
    this.waker.close();
    this.addon.close(this.id);
  }

  private queue(operation: number, fd: Handle, start: number, length: number): void {
    const at = this.queued++ * this.addon.REQUEST_WORDS;
    if (at === this.requests.length) {
      const larger = new Int32Array(at * 2);
      larger.set(this.requests);
      this.requests = larger;
    }
    const { addon, requests } = this;
    requests[at] = operation;
    requests[at + addon.REQUEST_FD] = fd;
    requests[at + addon.REQUEST_START] = start;
    requests[at + addon.REQUEST_LENGTH] = length;
    // A send is made in a round, and so is submitted with it.
    if (at === 0 && operation !== addon.OP_SEND) this.port.requestFlush();
  }

  private readonly reap = (): void => {
    const isInsideHandler = this.delivering;
    this.deliver();
    // That handler still has its bytes on loan, so they must not be overwritten.
    if (isInsideHandler) this.payload = Buffer.allocUnsafeSlow(PAYLOAD_SIZE);
    this.cursor = 0;
    this.end = this.addon.reap(this.id, this.completions, this.payload) * this.addon.COMPLETION_WORDS;
    this.deliver();
  };

  private deliver(): void {
    const { addon, completions, clients } = this;
    const { OP_RECEIVE, OP_SEND, COMPLETION_WORDS } = addon;
    this.delivering = true;
    while (this.cursor < this.end) {
      const at = this.cursor;
      this.cursor = at + COMPLETION_WORDS;
      const operation = completions[at];
      const client = clients[completions[at + addon.COMPLETION_FD] as number] as RingClient;
      const result = completions[at + addon.COMPLETION_RESULT] as number;
      if (operation === OP_RECEIVE) this.deliverReceived(client, at, result);
      else if (operation === OP_SEND) client.sendCompleted(result);
      else client.cancelCompleted();
    }
    this.delivering = false;
  }

  /** A message longer than a buffer comes as several completions, whose bytes lie side by side. They go as one. */
  private deliverReceived(client: RingClient, first: number, firstResult: Result): void {
    const { addon, completions } = this;
    let result = firstResult;
    let last = first;
    while (result > 0 && this.cursor < this.end && this.continues(first, this.cursor)) {
      last = this.cursor;
      result += completions[last + addon.COMPLETION_RESULT] as number;
      this.cursor += addon.COMPLETION_WORDS;
    }
    client.receiveCompleted(
      result,
      this.payload,
      completions[first + addon.COMPLETION_START] as number,
      completions[last + addon.COMPLETION_MORE] === 1,
    );
  }

  private continues(first: number, next: number): boolean {
    const { addon, completions } = this;
    const sameReceive =
      completions[next + addon.COMPLETION_FD] === completions[first + addon.COMPLETION_FD] &&
      completions[next] === completions[first];
    return sameReceive && (completions[next + addon.COMPLETION_RESULT] as number) > 0;
  }
}
