import {
  type Address,
  type Failure,
  failureOf,
  type InetAddress,
  type StreamSettings,
  WOULD_BLOCK,
} from '@anyloop/core';
import type { Appointment } from '../engine/scheduler.js';
import type { Machine } from '../host/machine.js';
import { asSeenFrom, isV6, isWildcard } from './addresses.js';
import { Listener } from './listener.js';
import { Lane, type Route } from './route.js';
import { checkSocketPath } from './socket.js';
import { Stream } from './stream.js';

/** Linux repeats an unanswered SYN after 1, 2, 4… seconds, and gives up after 127 in all. */
const FIRST_RETRY = 1000;
const CONNECT_TIMEOUT = 127_000;

/** The client's end of a TCP connection, which adds the handshake to a stream. */
class OutgoingStream extends Stream {
  #timeout: Appointment | undefined;

  dial(target: Machine, route: Route, from: InetAddress, to: InetAddress): Failure | 0 {
    const failure = this.bindTo(from, this.machine.tcpPorts, { shared: false, ipv6Only: false });
    if (failure) {
      this.fail(failure);
      return failure;
    }
    this.remote = to;
    this.#timeout = this.machine.world.scheduler.after(CONNECT_TIMEOUT, () => this.fail(failureOf('ETIMEDOUT')));
    this.#sendSyn(target, route, FIRST_RETRY);
    return 0;
  }

  override fail(error: Failure | 0): void {
    this.#timeout?.cancel();
    super.fail(error);
  }

  #sendSyn(target: Machine, route: Route, retryAfter: number): void {
    if (this.state !== 'connecting') return;
    const { random, scheduler } = this.machine.world;
    this.lane.send(() => {
      const listeners = target.tcpPorts.find(this.remote as InetAddress).filter((owner) => owner instanceof Listener);
      const listener = random.pick(listeners);
      if (!listener) route.carry(() => this.fail(failureOf('ECONNREFUSED')));
      else if (listener.isFull) scheduler.after(retryAfter, () => this.#sendSyn(target, route, 2 * retryAfter));
      else this.#enter(listener, route);
    });
  }

  #enter(listener: Listener, route: Route): void {
    const boundTo = (listener.local as InetAddress).host;
    const seen = ({ host, port }: InetAddress) => ({ host: asSeenFrom(boundTo, host), port });
    const server = listener.admit(this, seen(this.remote as InetAddress), seen(this.local as InetAddress), route);
    server.lane.send(() => {
      this.#timeout?.cancel();
      this.establish(server);
    });
  }
}

function connectTcp(
  machine: Machine,
  to: InetAddress,
  settings: StreamSettings,
  local?: InetAddress,
): Stream | Failure {
  const way = machine.network.wayTo(machine, to.host);
  if (typeof way === 'number') return way;
  const host = local && !isWildcard(local.host) ? local.host : way.source;
  if (isV6(host) !== isV6(way.destination)) return failureOf('EINVAL');
  const stream = new OutgoingStream(machine, new Lane(way.route), settings);
  const from = { host, port: local?.port ?? 0 };
  return stream.dial(way.target, way.route, from, { host: way.destination, port: to.port }) || stream;
}

function connectPath(machine: Machine, path: string, settings: StreamSettings): Stream | Failure {
  const listener = checkSocketPath(path) || machine.paths.find(path);
  if (typeof listener === 'number') return listener;
  if (!(listener instanceof Listener)) return failureOf('EPROTOTYPE');
  if (listener.isFull) return WOULD_BLOCK;
  const stream = new Stream(machine, new Lane(), settings);
  stream.remote = listener.local;
  stream.establish(listener.admit(stream, listener.local, stream.local));
  return stream;
}

/** Starts a connection from `machine`. */
export function connect(
  machine: Machine,
  to: Address,
  settings: StreamSettings,
  local?: InetAddress,
): Stream | Failure {
  return 'path' in to ? connectPath(machine, to.path, settings) : connectTcp(machine, to, settings, local);
}
