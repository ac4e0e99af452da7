import { networkInterfaces } from 'node:os';

/** How an IPv4 address starts when it is mapped into IPv6. */
const MAPPED_PREFIX = Buffer.from('00000000000000000000ffff', 'hex');
const MOST_REMEMBERED = 1024;

/** By IPv4 address: whether an interface has it. Listing the interfaces costs far more than a datagram does. */
const isOwnByHost = new Map<string, boolean>();

/**
 * Whether a reply may leave from the address that a datagram came to, which is given as the four words of an IPv6 one.
 *
 * For an IPv4 broadcast or multicast, Linux names an interface's address in its place. The BSDs name the address
 * itself, and can be made to send from it too, but no receiver accepts such a reply.
 */
export function canReplyFrom(words: Int32Array): boolean {
  if (process.platform === 'linux') return true;
  const bytes = new Uint8Array(words.buffer, words.byteOffset, words.byteLength);
  if (!MAPPED_PREFIX.equals(bytes.subarray(0, MAPPED_PREFIX.length))) return true;
  const host = bytes.subarray(MAPPED_PREFIX.length).join('.');
  let isOwn = isOwnByHost.get(host);
  if (isOwn === undefined) {
    isOwn = Object.values(networkInterfaces()).some((entries) => entries?.some(({ address }) => address === host));
    if (isOwnByHost.size === MOST_REMEMBERED) isOwnByHost.clear();
    isOwnByHost.set(host, isOwn);
  }
  return isOwn;
}
