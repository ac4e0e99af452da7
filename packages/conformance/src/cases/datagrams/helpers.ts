import type { BindOptions, DatagramSocket, InetAddress } from '@anyloop/core';
import { KIB } from '../../toolkit/bytes.js';
import { type Context, LOOPBACK } from '../../toolkit/context.js';

/** FreeBSD refuses a Unix datagram beyond net.local.dgram.maxdgram, which may be as low as this, whatever the buffers. */
export const LONGEST_UNIX_DATAGRAM = process.platform === 'freebsd' ? 2 * KIB : 100 * KIB;

/** A datagram socket on an IP address. */
export type UdpSocket = DatagramSocket & { readonly address: InetAddress };

/** A UDP socket on a free loopback port. */
export function udp(t: Context, options: Partial<BindOptions> = {}): Promise<UdpSocket> {
  return t.loop.bind({ host: LOOPBACK, port: 0, ...options }) as Promise<UdpSocket>;
}

/** Two UDP sockets. */
export function udpPair(t: Context, options: Partial<BindOptions> = {}): Promise<[UdpSocket, UdpSocket]> {
  return Promise.all([udp(t, options), udp(t, options)]);
}

/** The address of a socket that has just closed. */
export async function closedAddress(t: Context): Promise<InetAddress> {
  const socket = await udp(t);
  await socket.close();
  return socket.address;
}

/** The next datagram. */
export async function next(socket: DatagramSocket, room = 65_536): Promise<Buffer> {
  const buffer = Buffer.alloc(room);
  return buffer.subarray(0, (await socket.read(buffer)).bytes);
}

/** The next `count` datagrams, as text. */
export async function nextTexts(socket: DatagramSocket, count = 1): Promise<string[]> {
  const texts: string[] = [];
  while (texts.length < count) texts.push(String(await next(socket, 100)));
  return texts;
}
