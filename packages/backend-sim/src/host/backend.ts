import { type Backend, codeOf, type DeclaredCapabilities, SEAM_VERSION } from '@anyloop/core';
import type { Range } from '../engine/random.js';
import { SimClock } from './clock.js';
import { SimDatagrams } from './datagrams.js';
import { NO_SUCH_NAME } from './faults.js';
import { SimFiles } from './files.js';
import { SimProactor } from './proactor/proactor.js';
import type { Process } from './process.js';
import { SimReactor } from './reactor.js';
import { SimSystem } from './system.js';

const LOOKUP_TIME: Range = { min: 0.01, max: 1 };

const capabilities: Partial<DeclaredCapabilities> = {
  hangupEvents: true,
  unixSockets: true,
  abstractAddresses: true,
  reusePort: true,
  bufferSizes: true,
  unixDatagrams: true,
  multicast: true,
  ecn: true,
  replySource: true,
};

/** Looks a name up, and fails as `dns.lookup` does. */
async function resolve(process: Process, hostname: string): Promise<string[]> {
  const failure = process.obstacle('resolve');
  await new Promise<void>((wake) => process.turnAfter(LOOKUP_TIME, wake));
  const addresses = failure ? undefined : process.machine.network.resolve(hostname);
  const errno = process.traced('resolve', hostname, addresses ? 0 : failure || NO_SUCH_NAME);
  if (addresses) return addresses;
  const code = errno === NO_SUCH_NAME ? 'ENOTFOUND' : codeOf(errno);
  throw Object.assign(new Error(`getaddrinfo ${code} ${hostname}`), { code, errno, syscall: 'getaddrinfo', hostname });
}

/** The backend that gives each of its loops the process that `start` returns. */
export function backendFor(start: () => Process): Backend {
  return {
    name: 'sim',
    seamVersion: SEAM_VERSION,
    open(port) {
      const process = start();
      const system = new SimSystem(process);
      const driver = {
        capabilities,
        system,
        reactor: new SimReactor(process, port),
        datagrams: new SimDatagrams(process),
        files: new SimFiles(process),
        clock: new SimClock(process),
        resolve: (hostname: string) => resolve(process, hostname),
        close: () => process.kill(),
      };
      if (!process.machine.world.hasProactors) return driver;
      return {
        ...driver,
        capabilities: { ...capabilities, nativeCompletions: true, tcpInfo: true },
        proactor: new SimProactor(process, system, port),
      };
    },
  };
}
