import { endianness } from 'node:os';
import { type Address, failureOf, type Result } from '@anyloop/core';
import type { PosixAddon } from './addon.js';

const LITTLE_ENDIAN = endianness() === 'LE';
/** The bytes in an IPv6 address. */
export const IPV6_LENGTH = 16;

/** Turns addresses into `sockaddr` bytes and back. */
export class Sockaddr {
  /** What `encode` fills, and room for any address that the kernel gives. */
  readonly bytes = Buffer.alloc(128);
  private readonly view = new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length);
  /** The family fits one byte: the low one of Linux's two, or the one after the BSDs' length. */
  private readonly familyIndex: number;

  constructor(private readonly addon: PosixAddon) {
    this.familyIndex = addon.FAMILY_OFFSET === 0 && LITTLE_ENDIAN ? 0 : 1;
  }

  familyOf(address: Address): number {
    if ('path' in address) return this.addon.AF_UNIX;
    return address.host.includes(':') ? this.addon.AF_INET6 : this.addon.AF_INET;
  }

  /** Fills `bytes`, and gives the length. */
  encode(address: Address): Result {
    this.bytes.fill(0);
    const length = 'path' in address ? this.encodePath(address.path) : this.encodeInet(address.host, address.port);
    this.bytes[this.familyIndex] = this.familyOf(address);
    if (this.addon.FAMILY_OFFSET > 0 && length > 0) this.bytes[0] = length;
    return length;
  }

  /** Reads the address at `start`. `length` matters only for paths. */
  decode(bytes: Buffer, start: number, length: number): Address {
    const { addon } = this;
    const family = length > this.familyIndex ? bytes[start + this.familyIndex] : addon.AF_UNIX;
    if (family !== addon.AF_INET && family !== addon.AF_INET6) return this.decodePath(bytes, start, length);
    const port = bytes.readUInt16BE(start + addon.PORT_OFFSET);
    if (family === addon.AF_INET) {
      const at = start + addon.IPV4_OFFSET;
      return { host: `${bytes[at]}.${bytes[at + 1]}.${bytes[at + 2]}.${bytes[at + 3]}`, port };
    }
    const host = addon.formatIpv6(bytes, start + addon.IPV6_OFFSET, IPV6_LENGTH);
    const scopeAt = start + addon.SCOPE_OFFSET;
    const scope = LITTLE_ENDIAN ? bytes.readUInt32LE(scopeAt) : bytes.readUInt32BE(scopeAt);
    return { host: scope === 0 ? host : `${host}%${addon.interfaceName(scope) || scope}`, port };
  }

  /** Whether the address at `start` is an IP one. */
  isInet(bytes: Buffer, start: number): boolean {
    const family = bytes[start + this.familyIndex];
    return family === this.addon.AF_INET || family === this.addon.AF_INET6;
  }

  private encodeInet(host: string, port: number): Result {
    const { addon, bytes } = this;
    this.view.setUint16(addon.PORT_OFFSET, port);
    if (!host.includes(':')) return addon.parseIp(addon.AF_INET, host, bytes, addon.IPV4_OFFSET, 4) || addon.IPV4_SIZE;
    const [literal = '', zone] = host.split('%');
    if (zone !== undefined) {
      const scope = addon.interfaceIndex(zone) || Number(zone);
      if (!scope) return failureOf('ENODEV');
      this.view.setUint32(addon.SCOPE_OFFSET, scope, LITTLE_ENDIAN);
    }
    return addon.parseIp(addon.AF_INET6, literal, bytes, addon.IPV6_OFFSET, IPV6_LENGTH) || addon.IPV6_SIZE;
  }

  private encodePath(path: string): Result {
    // An abstract name is as long as the length says, and has no terminator.
    const length = this.addon.PATH_OFFSET + Buffer.byteLength(path) + (path.startsWith('\0') ? 0 : 1);
    if (length > this.addon.PATH_SIZE) return failureOf('ENAMETOOLONG');
    this.bytes.write(path, this.addon.PATH_OFFSET);
    return length;
  }

  private decodePath(bytes: Buffer, start: number, length: number): Address {
    const name = bytes.toString('utf8', start + this.addon.PATH_OFFSET, start + length);
    const isAbstract = name.startsWith('\0') && this.addon.FAMILY_OFFSET === 0;
    return { path: isAbstract ? name : (name.split('\0', 1)[0] as string) };
  }
}
