import type { EnginePort } from '../engine/engine.js';
import type { Backend, ProactorDriver, ReactorDriver } from '../seam/backend.js';
import { Adapter } from './adapter.js';
import type { GroupedCalls } from './grouped-calls.js';
import { LoneReader } from './lone-reader.js';

/** Opens a backend's driver, and puts the adapter over it unless it is a proactor already. */
export function openProactorDriver(backend: Backend, port: EnginePort): ProactorDriver {
  const lone = new LoneReader(port);
  let grouped: GroupedCalls | undefined;
  let deliver: () => void;
  let mayGuess = false;
  // The reads that a wake-up has made possible are collected while it is reported, and made together at its end.
  const deliverAndRead = (): void => {
    if (mayGuess && lone.guess()) return;
    deliver();
    grouped?.flushReads();
  };
  const driver = backend.open({
    ready(handle, events) {
      lone.reported(handle);
      port.ready(handle, events);
    },
    schedule: port.schedule,
    requestFlush: port.requestFlush,
    batch(report, repeats = false) {
      deliver = report;
      mayGuess = repeats;
      port.batch(deliverAndRead);
    },
  });
  if ('proactor' in driver && driver.proactor) return driver;

  const { system, capabilities } = driver as ReactorDriver;
  const adapter = new Adapter(driver as ReactorDriver, port, lone);
  grouped = adapter.grouped;
  return {
    capabilities: {
      handOver: system.duplicate !== undefined,
      rawOptions: system.getOption !== undefined,
      descriptorPassing: system.writeDescriptors !== undefined,
      peerCredentials: system.peerCredentials !== undefined,
      tcpInfo: system.tcpInfo !== undefined,
      zeroCopyFiles: system.sendFile !== undefined,
      zeroCopyPipes: system.openSplicer !== undefined,
      ...capabilities,
    },
    proactor: adapter,
    system,
    reactor: driver.reactor,
    datagrams: driver.datagrams,
    files: driver.files,
    clock: driver.clock,
    resolve: driver.resolve?.bind(driver),
    flush() {
      grouped?.flushSends();
      driver.flush?.();
    },
    exit: () => driver.exit?.(),
    close: () => driver.close(),
  };
}
