import type { Socket } from '../api/socket.js';
import type { Engine } from '../engine/engine.js';
import { orThrow, systemError, unsupportedError } from '../errors.js';
import { failureOf } from '../seam/errno.js';
import type { Handle, StreamKind } from '../seam/system.js';
import { StreamSocket } from '../stream/socket.js';
import { checkInteger, LARGEST_INT } from '../validate.js';

/** `loop.adopt`. */
export function adopt(engine: Engine, fd: number): Socket {
  checkInteger('fd', fd, 0, LARGEST_INT);
  engine.checkOpen('adopt');
  engine.require('adopt', 'adopt');
  const adopted = engine.system.adopt?.(fd);
  if (adopted === failureOf('EBUSY'))
    throw systemError(adopted, 'adopt', undefined, `a loop owns descriptor ${fd} already`);
  if (adopted === failureOf('ENOTSUP')) throw unsupportedError('adopt', `descriptor ${fd} is not a connected stream`);
  const { handle, kind } = orThrow(adopted, 'adopt') as { handle: Handle; kind: StreamKind };
  if (kind === 'tcp') engine.system.configure(handle, { noDelay: true });
  return new StreamSocket(engine, handle, kind);
}
