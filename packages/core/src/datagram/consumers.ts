// The two ways of waiting for datagrams.
import type { Options } from '../api/common.js';
import type { DatagramRead, DatagramReceiveOptions, Sender } from '../api/datagram.js';
import { currentLength } from '../bytes.js';
import { Context } from '../engine/context.js';
import { type Follower, followResult } from '../engine/followers.js';
import { Wait } from '../engine/wait.js';
import { cancelledError, detachedError, errorCode } from '../errors.js';
import { isCausedByClosing, isCausedByPeer, reportTo } from '../reporting.js';
import type { Arrival, Consumer, Inbox } from './inbox.js';

const DEFAULT_CONCURRENCY = 1024;
/** What answering fails with if the sender is gone, or gave an address that cannot be answered. */
const UNANSWERABLE = new Set([
  'EDESTADDRREQ',
  'EINVAL',
  'EACCES',
  'EPERM',
  'ENOENT',
  'EADDRNOTAVAIL',
  'ENAMETOOLONG',
  'EPROTOTYPE',
  'ENOTDIR',
  'ELOOP',
]);

function printUnlessExpected(error: unknown): void {
  const unanswerable = UNANSWERABLE.has(errorCode(error) ?? '') && (error as { syscall?: string }).syscall === 'send';
  if (!unanswerable && !isCausedByPeer(error) && !isCausedByClosing(error)) console.error(error);
}

/** A wait that is the inbox's consumer for as long as it is pending. */
abstract class InboxWait<T> extends Wait<T> implements Consumer {
  abstract readonly hungry: boolean;

  constructor(
    protected readonly inbox: Inbox,
    syscall: string,
    options: Options | undefined,
  ) {
    super(inbox.socket, syscall, options);
  }

  abstract consume(): void;
  abstract socketClosed(): void;

  start(): Promise<T> {
    this.inbox.consumer = this;
    this.inbox.refresh();
    return this.promise;
  }

  protected override finish(): void {
    super.finish();
    this.inbox.consumer = undefined;
    this.inbox.refresh();
  }
}

/** `socket.read`. */
export class Read extends InboxWait<DatagramRead> {
  readonly hungry = true;
  private readonly length: number;

  constructor(
    inbox: Inbox,
    private readonly buffer: Uint8Array,
    options: Options | undefined,
  ) {
    super(inbox, 'read', options);
    this.length = buffer.length;
  }

  consume(): void {
    if (currentLength(this.buffer) < this.length) {
      this.reject(detachedError('read'));
      return;
    }
    const read = this.inbox.takeInto(this.buffer);
    if (read) this.resolve(read);
  }

  socketClosed(): void {
    this.reject(cancelledError('read'));
  }
}

/** `socket.receive`. */
export class Receive extends InboxWait<void> implements Follower {
  private readonly context = new Context();
  private readonly onError: (error: unknown) => void;
  /** How many more handlers' promises may be pending. */
  private room: number;

  constructor(
    inbox: Inbox,
    private readonly handler: (data: Buffer, from: Sender) => unknown,
    options: DatagramReceiveOptions | undefined,
  ) {
    super(inbox, 'receive', options);
    this.room = options?.concurrency ?? DEFAULT_CONCURRENCY;
    this.onError = options?.onError ?? printUnlessExpected;
  }

  get hungry(): boolean {
    return this.room > 0;
  }

  consume(): void {
    this.context.runInAsyncScope(this.runHandlers, this);
  }

  socketClosed(): void {
    this.resolve();
  }

  succeeded(): void {
    if (this.room++ === 0) this.inbox.refresh();
  }

  failed(error: unknown): void {
    // A send tells of its failure from the middle of a batch, where `onError` must not get to close the socket.
    Promise.resolve().then(() => {
      this.context.runInAsyncScope(() => reportTo(this.onError, error));
      this.succeeded();
    });
  }

  private runHandlers(): void {
    const { handler } = this;
    const { arrivals } = this.inbox;
    while (this.room > 0 && arrivals.length > 0 && !this.settled) {
      const { data, from } = arrivals.shift() as Arrival;
      try {
        if (followResult(handler(data, from), this)) this.room--;
      } catch (error) {
        reportTo(this.onError, error);
      }
    }
  }
}
