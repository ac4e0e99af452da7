import type { HandedOverSocket } from '../../api/socket.js';
import { orThrow } from '../../errors.js';
import { channelWith } from '../kernel-details.js';
import type { Stream } from '../stream.js';
import { whenChannelIsIdle } from './idle-channel.js';

/** Closes a stream on which nothing is under way, and gives another descriptor of its connection. */
export function releaseChannel(stream: Stream): HandedOverSocket {
  const fd = orThrow<number>(channelWith(stream, 'handOver', 'duplicate', 'handOver').duplicate(), 'dup');
  const unread = new Uint8Array(stream.reader.takeArrived() ?? []);
  stream.beginClosing(false);
  stream.giveUpChannel('close');
  return { fd, unread };
}

/** `socket.handOver`. If it fails, the socket stays as it was. */
export async function handOver(stream: Stream): Promise<HandedOverSocket> {
  channelWith(stream, 'handOver', 'duplicate', 'handOver');
  const handedOver = await whenChannelIsIdle(stream, 'handOver', () => releaseChannel(stream));
  await stream.untilReleased();
  return handedOver;
}
