import type { Socket } from '../api/socket.js';
import type { Engine } from '../engine/engine.js';
import { Operation } from '../engine/operation.js';
import { orThrow } from '../errors.js';
import type { Channel } from '../seam/channel.js';
import { StreamSocket } from '../stream/socket.js';

/** `loop.pair`. */
export function pair(engine: Engine): Promise<[Socket, Socket]> {
  async function open(): Promise<[Socket, Socket]> {
    const [first, second] = orThrow<[Channel, Channel]>(await engine.driver.proactor.pair(), 'socketpair');
    return [new StreamSocket(engine, first), new StreamSocket(engine, second)];
  }

  const operation = new Operation<[Socket, Socket]>(engine, 'socketpair');
  return operation.settleWith(open(), (late) => Promise.all(late.map((socket) => socket.reset())));
}
