import type { Address, CodedError, InetAddress } from '../api/common.js';
import type { ConnectOptions } from '../api/loop.js';
import type { Socket } from '../api/socket.js';
import { deadline } from '../engine/deadlines.js';
import type { Engine } from '../engine/engine.js';
import { Subscription } from '../engine/interests.js';
import { Operation } from '../engine/operation.js';
import type { Task } from '../engine/turns.js';
import { argumentError, systemError } from '../errors.js';
import { isIpLiteral, withResolved } from '../resolve.js';
import { type Failure, failureOf, WOULD_BLOCK } from '../seam/errno.js';
import { WRITABLE } from '../seam/reactor.js';
import type { Handle, StreamSettings } from '../seam/system.js';
import { type Limits, splitInitialOptions } from '../stream/options.js';
import { StreamSocket } from '../stream/socket.js';
import { addressFrom, checkInteger, checkObject } from '../validate.js';
import { checkPathSupport } from './paths.js';

/** How long one address has before the next is tried beside it, as RFC 8305 recommends. */
const HEAD_START = 250;
/** A Unix listener with a full backlog refuses at once, where a TCP one makes the client wait. */
const BACKLOG_RETRY = 10;
/** Errors that say only that this host lacks one of the two families. */
const NO_ROUTE = new Set(['EADDRNOTAVAIL', 'EAFNOSUPPORT', 'ENETUNREACH']);

const isIpv6 = (address: Address): boolean => 'host' in address && address.host.includes(':');

/** Alternates between the families, starting with the resolver's first choice. */
function interleave(addresses: [Address, ...Address[]]): Address[] {
  const first = addresses.filter((each) => isIpv6(each) === isIpv6(addresses[0]));
  const second = addresses.filter((each) => !first.includes(each));
  return [...first.flatMap((each, index) => [each, ...second.slice(index, index + 1)]), ...second.slice(first.length)];
}

/** A connection being made to one address. */
class Attempt extends Subscription implements Task {
  scheduled = false;

  constructor(
    private readonly race: Race,
    handle: Handle,
    readonly address: Address,
  ) {
    super(handle);
    race.engine.interests.set(this, WRITABLE);
    // Over loopback it is usually made already.
    race.engine.turns.schedule(this);
  }

  flush(): void {
    if (this.interest !== 0) this.ready();
  }

  ready(_events?: number, failure?: Failure): void {
    const result = failure ?? this.race.engine.system.connectResult(this.handle);
    if (result === 0) this.race.won(this);
    else if (result !== WOULD_BLOCK) this.race.lost(this, result);
  }
}

/** Tries addresses one after another, overlapping the slow ones, and keeps the first connection made. */
class Race {
  readonly engine: Engine;
  private untried: Address[] = [];
  private readonly attempts = new Set<Attempt>();
  private readonly errors: CodedError[] = [];
  private readonly next = deadline(() => this.tryNext());

  constructor(
    private readonly operation: Operation<Socket>,
    private readonly settings: StreamSettings,
    private readonly limits: Limits,
    private readonly local: Partial<InetAddress> | undefined,
  ) {
    this.engine = operation.engine;
    operation.cleanUp = () => {
      this.engine.deadlines.stop(this.next);
      for (const attempt of this.attempts) this.abandon(attempt);
    };
  }

  start(addresses: [Address, ...Address[]]): void {
    this.untried = addresses.length === 1 ? addresses : interleave(addresses);
    this.tryNext();
  }

  won(attempt: Attempt): void {
    const { engine } = this;
    this.attempts.delete(attempt);
    engine.interests.remove(attempt);
    engine.counters.connects++;
    const kind = 'path' in attempt.address ? 'path' : 'tcp';
    this.operation.wait.resolve(new StreamSocket(engine, attempt.handle, kind, this.limits));
  }

  lost(attempt: Attempt, failure: Failure): void {
    this.abandon(attempt);
    this.failed(attempt.address, failure);
  }

  private tryNext(): void {
    const address = this.untried.shift();
    if (address === undefined) return;
    const { engine, local } = this;
    const from = local && { host: local.host ?? (isIpv6(address) ? '::' : '0.0.0.0'), port: local.port ?? 0 };
    const result =
      from && isIpv6(from) !== isIpv6(address)
        ? failureOf('EAFNOSUPPORT')
        : engine.system.connect(address, this.settings, from);
    if (result >= 0) {
      engine.setOwner(result, undefined);
      this.attempts.add(new Attempt(this, result, address));
      if (this.untried.length > 0) engine.deadlines.start(this.next, HEAD_START);
    } else if (result === WOULD_BLOCK && 'path' in address) {
      this.untried.push(address);
      engine.deadlines.start(this.next, BACKLOG_RETRY);
    } else {
      this.failed(address, result);
    }
  }

  private failed(address: Address, failure: Failure): void {
    const { errors } = this;
    errors.push(systemError(failure, 'connect', address));
    if (this.untried.length > 0) this.tryNext();
    else if (this.attempts.size === 0) {
      const error = errors.find(({ code }) => !NO_ROUTE.has(code)) ?? (errors[0] as CodedError);
      const others = errors.filter((each) => each !== error);
      this.operation.wait.reject(others.length > 0 ? Object.assign(error, { errors: others }) : error);
    }
  }

  private abandon(attempt: Attempt): void {
    this.attempts.delete(attempt);
    this.engine.disown(attempt.handle);
    this.engine.system.close(attempt.handle);
  }
}

function localFrom(local: Partial<InetAddress>, address: Address): Partial<InetAddress> {
  checkObject('local', local);
  const { host, port } = local;
  if ('path' in address) throw argumentError('ERR_INVALID_ARG_VALUE', 'local', 'left out when there is a path', local);
  if (host !== undefined && !isIpLiteral(host)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'local.host', 'an IP address', host);
  }
  if (port !== undefined) checkInteger('local.port', port, 0, 65_535);
  return { host, port };
}

/** `loop.connect`. */
export function connect(engine: Engine, options: ConnectOptions): Promise<Socket> {
  const address = addressFrom('options', options);
  if ('port' in address) checkInteger('port', address.port, 1, 65_535);
  checkPathSupport(engine, address, 'connect');
  const [settings, limits] = splitInitialOptions(engine, 'path' in address ? 'path' : 'tcp', options, 'connect');
  const local = options.local === undefined ? undefined : localFrom(options.local, address);

  const operation = new Operation<Socket>(engine, 'connect', address, options);
  const race = new Race(operation, settings, limits, local);
  withResolved(operation, address, (addresses) => race.start(addresses));
  return operation.wait.promise;
}
