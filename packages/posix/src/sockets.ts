import { constants } from 'node:os';
import { type Address, type Failure, failureOf, type Handle, type Result } from '@anyloop/core';
import type { PosixAddon } from './addon.js';
import { Sockaddr } from './sockaddr.js';

const IN_PROGRESS = -constants.errno.EINPROGRESS;
const INTERRUPTED = failureOf('EINTR');
const NO_BUFFERS = failureOf('ENOBUFS');

/** How a socket shares its address. */
export interface Sharing {
  reuseAddress: boolean;
  reusePort: boolean;
  ipv6Only: boolean;
}

/** What stream and datagram sockets have in common: making, binding and naming them. */
export class Sockets {
  readonly sockaddr: Sockaddr;
  private readonly integer = new Int32Array(1);
  private readonly integerBytes = new Uint8Array(this.integer.buffer);

  constructor(readonly addon: PosixAddon) {
    this.sockaddr = new Sockaddr(addon);
  }

  /** Makes a socket for `address` and runs `prepare` on it, closing it again if that fails. */
  open(address: Address, type: number, prepare: (fd: Handle) => Result): Result {
    const fd = this.addon.socket(this.sockaddr.familyOf(address), type);
    if (fd < 0) return fd;
    const result = prepare(fd);
    if (result >= 0) return fd;
    this.addon.close(fd);
    return result;
  }

  share(fd: Handle, address: Address, { reuseAddress, reusePort, ipv6Only }: Sharing): Result {
    if ('path' in address) return 0;
    const { addon } = this;
    return (
      (reuseAddress && this.setInteger(fd, addon.SOL_SOCKET, addon.SO_REUSEADDR, 1)) ||
      (reusePort && this.setInteger(fd, addon.SOL_SOCKET, addon.SO_REUSEPORT_BALANCED, 1)) ||
      // Systems differ in their default, so it is set either way.
      (address.host.includes(':') ? this.setInteger(fd, addon.IPPROTO_IPV6, addon.IPV6_V6ONLY, Number(ipv6Only)) : 0)
    );
  }

  bind(fd: Handle, address: Address): Result {
    const length = this.sockaddr.encode(address);
    const result = length < 0 ? length : this.addon.bind(fd, this.sockaddr.bytes, 0, length);
    if (result === 0 && 'path' in address && !address.path.startsWith('\0')) {
      this.addon.ownSocketFile(fd, address.path);
    }
    return result;
  }

  /** 0 when connected or under way. */
  connect(fd: Handle, address: Address): Result {
    const length = this.sockaddr.encode(address);
    const result = length < 0 ? length : this.addon.connect(fd, this.sockaddr.bytes, 0, length);
    // An interrupted connect goes on in the background.
    return result === IN_PROGRESS || result === INTERRUPTED ? 0 : result;
  }

  addressOf(fd: Handle, end: 'local' | 'remote'): Address | Failure {
    const length = this.addon.addressOf(fd, end === 'remote', this.sockaddr.bytes);
    return length < 0 ? length : this.sockaddr.decode(this.sockaddr.bytes, 0, length);
  }

  getInteger(fd: Handle, level: number, name: number): Result {
    const result = this.addon.getOption(fd, level, name, this.integerBytes);
    return result < 0 ? result : (this.integer[0] as number);
  }

  setInteger(fd: Handle, level: number, name: number, value: number): Result {
    this.integer[0] = value;
    return this.addon.setOption(fd, level, name, this.integerBytes);
  }

  setBufferSizes(fd: Handle, sizes: { sendBufferSize?: number; receiveBufferSize?: number }): Result {
    const { SO_SNDBUF, SO_RCVBUF } = this.addon;
    const { sendBufferSize: send, receiveBufferSize: receive } = sizes;
    return (
      (send !== undefined && this.setBufferSize(fd, SO_SNDBUF, send)) ||
      (receive !== undefined && this.setBufferSize(fd, SO_RCVBUF, receive)) ||
      0
    );
  }

  /** Linux lowers a size to its limit. The BSDs refuse one that is beyond theirs, so it is halved until it fits. */
  private setBufferSize(fd: Handle, name: number, size: number): Result {
    const result = this.setInteger(fd, this.addon.SOL_SOCKET, name, size);
    return result === NO_BUFFERS && size > 1 ? this.setBufferSize(fd, name, size >> 1) : result;
  }
}
