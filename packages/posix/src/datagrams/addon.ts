import type { Result } from '@anyloop/core';
import type { PosixAddon } from '../addon.js';

type Constant =
  | `${'START' | 'LENGTH' | 'NAME_LENGTH' | 'SEGMENT' | 'TRAFFIC_CLASS' | 'LOCAL_HOST'}_COLUMN`
  | `IP_${'ADD_MEMBERSHIP' | 'DROP_MEMBERSHIP' | `MULTICAST_${'IF' | 'LOOP' | 'TTL'}` | 'RECVTOS' | 'TOS' | 'TTL'}`
  | `IPV6_${'JOIN_GROUP' | 'LEAVE_GROUP' | `MULTICAST_${'IF' | 'LOOP' | 'HOPS'}` | 'RECVTCLASS' | 'TCLASS'}`
  | `IPPROTO_${'IP' | 'UDP'}`
  | `SO_${'BROADCAST' | 'REUSEADDR_SHARED'}`
  | `UDP_${'SEGMENT' | 'GRO'}`
  | 'IPV6_UNICAST_HOPS'
  | 'IPV6_RECVPKTINFO'
  | 'IP_RECVLOCAL'
  | 'SOCK_DGRAM'
  | 'COLUMNS'
  | 'MOST_MESSAGES'
  | 'NAME_SIZE';

/** The addon with the functions and constants of native/datagrams.cc. */
export interface DatagramAddon extends PosixAddon, Readonly<Record<Constant, number>> {
  sendBatch(fd: number, payload: Uint8Array, names: Uint8Array, table: Int32Array, count: number): Result;
  receiveBatch(
    fd: number,
    payload: Uint8Array,
    names: Uint8Array,
    slots: Int32Array,
    arrived: Int32Array,
    count: number,
  ): Result;
}
