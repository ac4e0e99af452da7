import { Streak } from '@anyloop/backend-epoll';
import { copyBytes, type Handle, type LoopPort, type Result } from '@anyloop/core';
import { Waker } from '@anyloop/posix';
import type { UringAddon } from './addon.js';

const BATCH_SIZE = 2048;
const PAYLOAD_SIZE = 256 * 1024;
const OUTBOX_SIZE = 1024 * 1024;

/** Gets the completions for one descriptor. */
export interface Client {
  /** With a positive `result`, that many bytes start at `start`. `more` says that the receive goes on. */
  receiveCompleted(result: Result, payload: Uint8Array, start: number, more: boolean): void;
  sendCompleted(result: Result): void;
  cancelCompleted(): void;
  /** It has been the ring's only news for a while. */
  becameLone(): void;
}

/** Collects a round's requests, submits them in one system call, and hands out the completions. */
export class Ring {
  /** By descriptor. One stays open until its last completion, so its number is all the token that it needs. */
  readonly clients: (Client | undefined)[] = [];
  private readonly waker: Waker;
  private readonly streak = new Streak();
  private requests: Int32Array;
  private submitted = 0;
  private queued = 0;
  private readonly outbox = Buffer.allocUnsafeSlow(OUTBOX_SIZE);
  private outboxUsed = 0;
  private readonly completions: Int32Array;
  private readonly payload = Buffer.allocUnsafeSlow(PAYLOAD_SIZE);
  /** Fields, not locals: a handler that calls `process.exit()` flushes from inside a delivery. */
  private cursor = 0;
  private end = 0;

  constructor(
    private readonly addon: UringAddon,
    private readonly id: number,
    private readonly port: LoopPort,
  ) {
    this.requests = new Int32Array(256 * addon.REQUEST_WORDS);
    this.completions = new Int32Array(BATCH_SIZE * addon.COMPLETION_WORDS);
    this.waker = new Waker('uring', addon.descriptor(id), () => port.batch(this.wake));
  }

  receive(fd: Handle): void {
    this.queue(this.addon.OP_RECEIVE, fd, 0, 0);
  }

  cancelReceive(fd: Handle): void {
    this.queue(this.addon.OP_CANCEL, fd, 0, 0);
  }

  /** Gives `false` if this round has no room left for the bytes. */
  send(fd: Handle, bytes: Uint8Array, start: number, length: number): boolean {
    const at = this.outboxUsed;
    if (at + length > OUTBOX_SIZE) return false;
    copyBytes(bytes, start, length, this.outbox, at);
    this.outboxUsed = at + length;
    this.queue(this.addon.OP_SEND, fd, at, length);
    return true;
  }

  flush(): void {
    // What the completions ask for meanwhile waits for the next round, or a flood would never let this end.
    const end = this.queued;
    if (end === 0) return;
    while (this.submitted < end) {
      const taken = this.addon.submit(this.id, this.requests, this.submitted, end, this.outbox);
      if (taken > 0) this.submitted += taken;
      // Sends have completed by now, and reaping makes room in a kernel that refused for lack of it.
      this.reap();
      if (taken <= 0) break;
    }
    const words = this.addon.REQUEST_WORDS;
    if (this.submitted === end) this.outboxUsed = 0;
    this.queued -= this.submitted;
    if (this.queued > 0) {
      this.requests.copyWithin(0, this.submitted * words, (this.submitted + this.queued) * words);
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
    if (at === 0 && length === 0) this.port.requestFlush();
  }

  private readonly wake = (): void => {
    this.reap();
    const { COMPLETION_WORDS, COMPLETION_FD } = this.addon;
    const only = this.end === COMPLETION_WORDS ? (this.completions[COMPLETION_FD] as Handle) : -1;
    if (this.end > 0 && this.streak.extend(only)) this.clients[only]?.becameLone();
  };

  private reap(): void {
    this.deliver();
    this.cursor = 0;
    this.end = this.addon.reap(this.id, this.completions, this.payload) * this.addon.COMPLETION_WORDS;
    this.deliver();
  }

  private deliver(): void {
    const { addon, completions, clients } = this;
    const { OP_RECEIVE, OP_SEND, COMPLETION_WORDS } = addon;
    while (this.cursor < this.end) {
      const at = this.cursor;
      this.cursor = at + COMPLETION_WORDS;
      const operation = completions[at];
      const client = clients[completions[at + addon.COMPLETION_FD] as number] as Client;
      const result = completions[at + addon.COMPLETION_RESULT] as number;
      if (operation === OP_RECEIVE) this.deliverReceived(client, at, result);
      else if (operation === OP_SEND) client.sendCompleted(result);
      else client.cancelCompleted();
    }
  }

  /** A message longer than a buffer comes as several completions, whose bytes lie side by side. They go as one. */
  private deliverReceived(client: Client, first: number, firstResult: Result): void {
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
