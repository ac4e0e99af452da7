import type { Options } from '../../api/common.js';
import type { Socket } from '../../api/socket.js';
import { admit, Wait } from '../../engine/wait.js';
import { cancelledError } from '../../errors.js';
import type { Channel } from '../../seam/channel.js';
import { streamOf } from '../access.js';
import { StreamSocket } from '../socket.js';
import type { Stream } from '../stream.js';
import { whenChannelIsIdle } from '../transfer/idle-channel.js';
import { Barrier } from '../write/job.js';
import type { Layer, LayerContext } from './layer.js';

/** A channel that was full still owes its "try again", which a layer would take for the answer to a send of its own. */
class RoomBarrier extends Barrier {
  override readonly needsNoRoom = false;
}

/** Puts a layer between the stream and its idle channel. What had arrived and was not read is the layer's input. */
function insert(
  stream: Stream,
  inner: Channel,
  create: (context: LayerContext) => Layer,
  done: (error?: Error) => void,
): void {
  const { reader, engine, canHalfClose } = stream;
  const { turns, outbox } = engine;
  const layer = create({
    inner,
    outbox,
    canHalfClose,
    batch: (deliver) => turns.batch(deliver),
    schedule: (task) => turns.schedule(task),
  });
  const unread = reader.takeArrived();
  const hasEnded = reader.outcome === 'end';
  inner.watch?.(0);
  inner.events = layer;
  layer.events = stream;
  stream.channel = layer;
  stream.bytesRead = stream.bytesWritten = 0;
  reader.outcome = undefined;
  layer.open(done);
  if (unread && stream.channel) layer.received(unread, 0, unread.length);
  if (hasEnded && stream.channel) layer.receiveEnded(0);
  else layer.receiveStopped();
  reader.unsuspend();
}

/**
 * Puts a layer, such as TLS, on a socket's channel once its queued writes have gone, and gives a socket for the decoded
 * stream once the layer has opened. The two are one connection, with one lifetime and one set of options, but only the
 * new one can read and write. If this rejects after it has begun, the caller closes or resets `socket`.
 */
export function addLayer(
  socket: Socket,
  create: (context: LayerContext) => Layer,
  syscall = 'addLayer',
  options?: Options,
): Promise<Socket> {
  const stream = streamOf(socket);
  admit(options);
  stream.checkUsable(socket, syscall);
  stream.reader.checkFree(syscall);
  stream.writer.checkWritable(syscall);
  stream.ownRare?.readiness?.close();

  const upper = new StreamSocket(stream.engine, stream);
  const wait = new Wait<Socket>(stream, syscall, options);
  const done = (error?: unknown): void => {
    stream.removeMonitor(monitor);
    if (error) wait.reject(error);
    else wait.resolve(upper);
  };
  const monitor = { stop: () => done(stream.failure ?? cancelledError(syscall)) };
  stream.socket = upper;
  stream.addMonitor(monitor);
  if (stream.writer.isBusy) new RoomBarrier(stream, syscall).promise.catch(done);
  whenChannelIsIdle(stream, syscall, (inner) => insert(stream, inner, create, done)).catch(done);
  return wait.promise;
}
