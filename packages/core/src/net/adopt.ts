import type { Socket } from '../api/socket.js';
import type { Engine } from '../engine/engine.js';
import { orThrow, systemError, unsupportedError } from '../errors.js';
import type { Channel } from '../seam/channel.js';
import { failureOf } from '../seam/errno.js';
import { streamOf } from '../stream/access.js';
import { StreamSocket } from '../stream/socket.js';
import { checkInteger, LARGEST_INT } from '../validate.js';

/** `loop.adopt`. */
export function adopt(engine: Engine, fd: number): Socket {
  checkInteger('fd', fd, 0, LARGEST_INT);
  engine.checkOpen('adopt');
  engine.require('adopt', 'adopt');
  const adopted = engine.driver.proactor.adopt?.(fd);
  if (adopted === failureOf('EBUSY'))
    throw systemError(adopted, 'adopt', undefined, `a loop owns descriptor ${fd} already`);
  if (adopted === failureOf('ENOTSUP')) throw unsupportedError('adopt', `descriptor ${fd} is not a connected stream`);
  const channel = orThrow(adopted, 'adopt') as Channel;
  const socket = new StreamSocket(engine, channel);
  if (channel.kind !== 'tcp') return socket;
  channel.configure({ noDelay: true });
  if (channel.unacknowledged() > 0) streamOf(socket).rare.hasInheritedWrites = true;
  return socket;
}
