import type { Address, CodedError, InetAddress, Options } from '../api/common.js';
import { deadline } from '../engine/deadlines.js';
import { offer } from '../engine/followers.js';
import { Subscription } from '../engine/interests.js';
import { handled, Wait } from '../engine/wait.js';
import { cancelledError, detachedError, errorCode, systemError } from '../errors.js';
import { List } from '../list.js';
import { Payload } from '../payload.js';
import { blamePeer, isCausedByClosing, isCausedByPeer } from '../reporting.js';
import { resolveName } from '../resolve.js';
import type { Task } from '../seam/backend.js';
import type { LocalHost, OutgoingDatagram } from '../seam/datagrams.js';
import { type Failure, type Result, WOULD_BLOCK } from '../seam/errno.js';
import { WRITABLE } from '../seam/reactor.js';
import { reachable } from './addresses.js';
import { type Endpoint, Origin } from './endpoint.js';

/** The most datagrams that one try offers the driver, so that a try costs the same however many are queued. */
const BATCH = 256;
/** The longest wait between two tries, in milliseconds. */
const LONGEST_PAUSE = 64;
/** How long a closing socket waits for a receiver that takes nothing, in milliseconds. */
const CLOSING_PATIENCE = 1000;
/** Past this, a send that would have to wait is refused. Each counts for its bytes and for the objects that hold it. */
const MOST_QUEUED_BYTES = 64 * 1024 * 1024;
const SEND_OVERHEAD = 512;

/** What a send fails with when its receiver is gone or out of reach, or has an address that cannot be sent to. */
const UNREACHABLE = new Set([
  ...['EACCES', 'EPERM', 'EINVAL', 'EADDRNOTAVAIL', 'EDESTADDRREQ', 'EHOSTDOWN', 'ENETDOWN', 'EAI_AGAIN'],
  ...['ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG', 'EPROTOTYPE'],
]);

function isUnreachable(error: unknown): boolean {
  return isCausedByPeer(error) || UNREACHABLE.has(errorCode(error) ?? '');
}

/** Blames a send's failure on the socket's own peer, if that is who could not be reached. Gives the error. */
export function blameReceiver(error: unknown, socket: Endpoint, replyTo: Origin | undefined): unknown {
  if (isUnreachable(error) && (replyTo || socket.destinations.remote)) blamePeer(error as Error, socket);
  return error;
}

/** Whether a send may fail so without anyone looking. Peers must not end the process, and they shape any reply. */
export function isExcused(error: unknown, replyTo: Origin | undefined): boolean {
  return isUnreachable(error) || isCausedByClosing(error) || (replyTo !== undefined && 'errno' in (error as Error));
}

/** One `send`. */
class Send extends Wait<void, Endpoint> implements OutgoingDatagram {
  earlier: Send | undefined = undefined;
  later: Send | undefined = undefined;
  readonly bytes: Uint8Array;
  readonly source: LocalHost;

  constructor(
    private readonly queue: SendQueue,
    readonly payload: Payload,
    public to: Address | undefined,
    private readonly replyTo: Origin | undefined,
    readonly mayWait: boolean,
    options: Options | undefined,
  ) {
    super(queue.writer.socket, 'send', options);
    this.bytes = payload.bytes;
    this.source = replyTo && Origin.askedBy(replyTo);
  }

  override reject(error: unknown): void {
    if (isExcused(error, this.replyTo)) handled(this.promise);
    super.reject(blameReceiver(error, this.owner, this.replyTo));
  }

  protected override finish(): void {
    super.finish();
    this.queue.writer.dequeue(this.queue, this);
  }
}

/** Sends that keep their order, and wait together: those to one path, those to one host name, or all the others. */
class SendQueue extends List<Send> implements Task {
  scheduled = false;
  isLookingUp = false;
  /** What the host name stands for. */
  host: string | undefined = undefined;

  constructor(
    readonly writer: DatagramWriter,
    readonly key: string,
  ) {
    super();
  }

  flush(): void {
    this.writer.transmit(this);
  }

  /** The first sends, ready for the driver. */
  nextBatch(): Send[] {
    const batch: Send[] = [];
    for (let send = this.first, next: Send | undefined; send && batch.length < BATCH; send = next) {
      next = send.later;
      if (this.host !== undefined) send.to = { host: this.host, port: (send.to as InetAddress).port };
      if (send.payload.isIntact) batch.push(send);
      else send.reject(detachedError('send'));
    }
    return batch;
  }

  rejectAll(error: unknown): void {
    while (this.first) this.first.reject(error);
  }
}

/**
 * The sending half of a datagram socket. A turn's datagrams leave together, and each succeeds or fails alone.
 *
 * A Unix socket needs room at its receiver, and the reactor often cannot tell when there is some: it calls the socket
 * writable all the time, or never again. So a send that was refused is also tried again after a pause, and a reactor
 * that has called in vain is not asked again until something has been sent.
 */
export class DatagramWriter extends Subscription {
  /** How many sends wait. */
  size = 0;
  /** The queues that the kernel has no room for. */
  readonly refused = new Set<SendQueue>();
  /** Only those that are not empty. */
  private readonly queues = new Map<string, SendQueue>();
  private queuedBytes = 0;
  private readonly retry = deadline(() => this.flush());
  private pause = 0;
  private trustsReactor = true;
  private readonly patience = deadline(() => this.giveUp());
  private whenDrained: (() => void) | undefined = undefined;

  constructor(readonly socket: Endpoint) {
    super(socket.handle);
  }

  /** Whether a watcher must not be told that the socket is writable, whatever the reactor says. */
  get blocked(): boolean {
    return this.size > 0 || this.retry.isRunning;
  }

  /** Sends at once, unless that would overtake another datagram. */
  trySend(datagram: OutgoingDatagram): Result {
    if (this.size > 0) return WOULD_BLOCK;
    const result = this.socket.calls.send(this.handle, [datagram], 0);
    if (result > 0) this.noteSent(result);
    else if (result === WOULD_BLOCK) this.waitForRoom();
    return result;
  }

  send(data: Uint8Array | string, to: Address | undefined, replyTo?: Origin, options?: Options): Promise<void> {
    const { engine } = this.socket;
    const name = to && 'isName' in to ? (to as Address as InetAddress) : undefined;
    const key = name?.host ?? (to && 'path' in to ? to.path : '');
    const queue = this.queues.get(key) ?? this.openQueue(key, name);
    const isWaiting = queue.size > 0 && (queue.isLookingUp || this.refused.has(queue));
    const mayWait = this.queuedBytes < MOST_QUEUED_BYTES || (!isWaiting && this.refused.size === 0);
    if (isWaiting && !mayWait) throw overflowError(to);
    const send = new Send(queue, new Payload(data), to, replyTo, mayWait, options);
    queue.add(send);
    this.size++;
    this.queuedBytes += send.payload.length + SEND_OVERHEAD;
    // An 'exit' listener's turn has no end.
    if (engine.exiting) this.transmit(queue);
    else if (!isWaiting) engine.turns.schedule(queue);
    return offer(send);
  }

  /** Forgets a send that has settled. */
  dequeue(queue: SendQueue, send: Send): void {
    queue.remove(send);
    send.payload.release();
    this.size--;
    this.queuedBytes -= send.payload.length + SEND_OVERHEAD;
    if (queue.size > 0) return;
    this.queues.delete(queue.key);
    this.refused.delete(queue);
    if (this.size === 0) this.whenDrained?.();
    this.socket.changed();
  }

  ready(_events: number, failure?: Failure): void {
    if (failure !== undefined) for (const queue of this.refused) queue.rejectAll(systemError(failure, 'send'));
    this.trustsReactor = false;
    this.flush();
  }

  /** Sends all that the kernel has room for. */
  flush(): void {
    this.stopWaiting();
    for (const queue of this.queues.values()) this.transmit(queue);
    this.socket.changed();
  }

  transmit(queue: SendQueue): void {
    const { calls, destinations } = this.socket;
    this.refused.delete(queue);
    while (queue.size > 0 && !queue.isLookingUp) {
      const batch = queue.nextBatch();
      for (let next = 0; next < batch.length; ) {
        const { mayWait, to = destinations.remote } = batch[next] as Send;
        const result = calls.send(this.handle, batch, next);
        if (result > 0) {
          this.noteSent(result);
          for (const end = next + result; next < end; ) batch[next++]?.resolve();
        } else if (result === WOULD_BLOCK && mayWait) {
          this.refused.add(queue);
          this.waitForRoom();
          return;
        } else {
          batch[next++]?.reject(result === WOULD_BLOCK ? overflowError(to) : systemError(result, 'send', to));
        }
      }
    }
  }

  /** Sends what is queued for as long as the receivers keep taking it, cancels the rest, and then calls `closed`. */
  close(closed: () => void): void {
    const { deadlines } = this.socket.engine;
    this.flush();
    this.whenDrained = () => {
      this.stopWaiting();
      deadlines.stop(this.patience);
      closed();
    };
    if (this.size === 0) this.whenDrained();
    else deadlines.start(this.patience, CLOSING_PATIENCE);
  }

  private giveUp(): void {
    for (const queue of this.refused) queue.rejectAll(cancelledError('send'));
    // What is left waits for a lookup, which has a time limit of its own.
    if (this.size > 0) this.socket.engine.deadlines.start(this.patience, CLOSING_PATIENCE);
  }

  private openQueue(key: string, name: InetAddress | undefined): SendQueue {
    const { engine, destinations } = this.socket;
    const queue = new SendQueue(this, key);
    this.queues.set(key, queue);
    if (name === undefined) return queue;
    queue.isLookingUp = true;
    resolveName(engine, name)
      .then((addresses) => {
        queue.host = (reachable(destinations.family, addresses, 'send') as InetAddress).host;
        queue.isLookingUp = false;
        engine.turns.schedule(queue);
      })
      .catch((error: unknown) => queue.rejectAll(error));
    return queue;
  }

  private waitForRoom(): void {
    const { deadlines, interests } = this.socket.engine;
    if (!this.retry.isRunning) {
      this.pause = Math.min(this.pause * 2 || 1, LONGEST_PAUSE);
      deadlines.start(this.retry, this.pause);
    }
    if (this.trustsReactor) interests.set(this, WRITABLE);
    this.socket.changed();
  }

  private stopWaiting(): void {
    this.socket.engine.deadlines.stop(this.retry);
    this.socket.engine.interests.set(this, 0);
  }

  private noteSent(count: number): void {
    const { counters, deadlines } = this.socket.engine;
    counters.datagramsOut += count;
    this.pause = 0;
    this.trustsReactor = true;
    if (this.patience.isRunning) deadlines.start(this.patience, CLOSING_PATIENCE);
  }
}

function overflowError(to: Address | undefined): CodedError {
  return systemError(
    'ENOBUFS',
    'send',
    to,
    `${MOST_QUEUED_BYTES >> 20} MiB of datagrams are waiting to be sent already`,
  );
}
