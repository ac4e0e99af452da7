import type { Address, CodedError, Options } from '../api/common.js';
import type { DatagramOptions, DatagramRead, DatagramReceiveOptions, DatagramSocket, Sender } from '../api/datagram.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { admit, handled, rejected } from '../engine/wait.js';
import { argumentError, closedError, formatAddress, orThrow, systemError } from '../errors.js';
import { ReactorWatch, Readiness } from '../readiness/readiness.js';
import type { DatagramSystem } from '../seam/datagrams.js';
import { WOULD_BLOCK } from '../seam/errno.js';
import { READABLE, WRITABLE } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';
import { checkBytes, checkLimit, checkReadBuffer, checkType, isBytes } from '../validate.js';
import { Read, Receive } from './consumers.js';
import { Destinations, type Family, familyOf } from './destinations.js';
import type { Endpoint } from './endpoint.js';
import { Inbox } from './inbox.js';
import { checkGroup, checkInterface, settingsFrom } from './options.js';
import { Outbox } from './outbox.js';

function bytesOf(data: Uint8Array | string): Uint8Array {
  if (isBytes(data)) return data;
  if (typeof data === 'string') return Buffer.from(data);
  throw argumentError('ERR_INVALID_ARG_TYPE', 'data', 'a string, a Buffer or a Uint8Array', data);
}

/** What `loop.bind` gives. */
export class BoundSocket extends LoopResource implements DatagramSocket, Endpoint {
  readonly family: Family;
  readonly destinations: Destinations;
  private readonly inbox: Inbox;
  private readonly outbox: Outbox;
  private ownReadiness: Readiness | undefined = undefined;
  private subscription: ReactorWatch | undefined = undefined;
  private closing: Promise<void> | undefined = undefined;

  constructor(
    engine: Engine,
    readonly calls: DatagramSystem,
    public handle: Handle,
    readonly address: Address,
    remote: Address | undefined,
  ) {
    super(engine);
    this.family = familyOf(address);
    this.destinations = new Destinations(engine, address, remote);
    this.inbox = new Inbox(this);
    this.outbox = new Outbox(this);
    engine.setOwner(handle, this);
    this.register();
  }

  get kind(): 'datagram' {
    return 'datagram';
  }

  describe(): string {
    return formatAddress(this.address);
  }

  waitingFor(): string[] {
    const { consumer } = this.inbox;
    return [...(consumer ? [consumer.syscall] : []), ...(this.outbox.busy ? ['send'] : [])];
  }

  send(data: Uint8Array | string, to?: Address, options?: Options): Promise<void> {
    try {
      const bytes = bytesOf(data);
      admit(options);
      this.checkOpen('send');
      return this.outbox.send(bytes, this.destinations.check(to), options);
    } catch (error) {
      // A peer can choose `to`, by sending from it, so an address that cannot be sent to is no mistake in the call.
      const isUnreachable = to !== undefined && (error as CodedError).syscall === 'send';
      return isUnreachable ? handled(Promise.reject(error)) : rejected(error);
    }
  }

  trySend(data: Uint8Array, to?: Address): number | null {
    checkBytes('data', data);
    this.checkOpen('send');
    const address = this.destinations.check(to);
    if (address instanceof Promise) {
      throw argumentError('ERR_INVALID_ARG_VALUE', 'to', 'an IP address, since trySend cannot wait for a lookup', to);
    }
    const result = this.outbox.trySend(data, address);
    if (result === WOULD_BLOCK) {
      this.ownReadiness?.wouldBlock(WRITABLE);
      return null;
    }
    orThrow(result, 'send', address ?? this.destinations.remote);
    return data.length;
  }

  async receive(handler: (data: Buffer, from: Sender) => unknown, options?: DatagramReceiveOptions): Promise<void> {
    checkType('handler', handler, 'function');
    admit(options);
    if (options?.concurrency !== undefined) checkLimit('concurrency', options.concurrency);
    if (options?.onError !== undefined) checkType('onError', options.onError, 'function');
    this.checkReadable('receive');
    await new Receive(this.inbox, handler, options).start();
  }

  read(buffer: Uint8Array, options?: Options): Promise<DatagramRead> {
    try {
      checkReadBuffer(buffer);
      admit(options);
      this.checkReadable('read');
      // Only readiness refills the inbox, so a loop of these under a flood still gives way after each batch.
      const read = this.inbox.takeInto(buffer);
      return read ? Promise.resolve(read) : new Read(this.inbox, buffer, options).start();
    } catch (error) {
      return Promise.reject(error);
    }
  }

  tryRead(buffer: Uint8Array): DatagramRead | null {
    checkReadBuffer(buffer);
    this.checkReadable('read');
    const error = this.inbox.fill();
    if (error) throw error;
    const read = this.inbox.takeInto(buffer);
    if (read === null) this.ownReadiness?.wouldBlock(READABLE);
    return read;
  }

  setOptions(options: DatagramOptions): void {
    const settings = settingsFrom(this.engine, this.family, options);
    this.checkOpen('setsockopt');
    // What was sent before the change leaves with the settings that it was sent under.
    this.outbox.flush();
    orThrow(this.calls.configure(this.handle, settings), 'setsockopt', this.address);
  }

  join(group: string, networkInterface?: string): void {
    this.setMembership(true, group, networkInterface);
  }

  leave(group: string, networkInterface?: string): void {
    this.setMembership(false, group, networkInterface);
  }

  close(): Promise<void> {
    if (this.closing) return this.closing;
    const { handle, engine } = this;
    this.outbox.close();
    this.handle = -1;
    this.inbox.close();
    this.ownReadiness?.close();
    engine.disown(handle);
    this.hold();
    this.closing = Promise.resolve(engine.system.close(handle)).then(() => {
      this.release();
      this.unregister();
    });
    return this.closing;
  }

  override flushAtExit(): void {
    this.outbox.flush();
  }

  readiness(): Readiness {
    this.checkOpen('watch');
    this.ownReadiness ??= new Readiness(this);
    return this.ownReadiness;
  }

  watch(interest: number): void {
    if (this.handle < 0) return;
    this.subscription ??= new ReactorWatch(this.handle, this.readiness());
    this.engine.interests.set(this.subscription, interest);
  }

  knownEvents(): number {
    return this.inbox.arrivals.length > 0 && !this.inbox.consumer ? READABLE : 0;
  }

  blockedDirections(): number {
    return (this.inbox.consumer ? READABLE : 0) | (this.outbox.blocked ? WRITABLE : 0);
  }

  changed(): void {
    this.ownReadiness?.refresh();
  }

  private setMembership(member: boolean, group: string, networkInterface: string | undefined): void {
    const syscall = member ? 'addMembership' : 'dropMembership';
    checkGroup(group);
    if (networkInterface !== undefined) checkInterface('networkInterface', networkInterface);
    this.engine.require('multicast', syscall);
    this.checkOpen(syscall);
    if (familyOf({ host: group, port: 0 }) !== this.family) {
      throw systemError('EAFNOSUPPORT', syscall, this.address, `${group} is not of this socket's address family`);
    }
    orThrow(this.calls.setMembership(this.handle, member, group, networkInterface), syscall, this.address);
  }

  private checkOpen(syscall: string): void {
    if (this.handle < 0) throw closedError(syscall, 'socket');
  }

  private checkReadable(syscall: string): void {
    this.checkOpen(syscall);
    const { consumer } = this.inbox;
    if (consumer) throw systemError('EBUSY', syscall, undefined, `a ${consumer.syscall} is waiting already`);
  }
}
