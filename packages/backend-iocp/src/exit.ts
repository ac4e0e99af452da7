// Windows resets the sockets that a process leaves open, and their peers then lose what they have not yet read. A
// natural end runs the addon's clean-up, but `process.exit` and an uncaught exception do not. Any 'exit' listener may
// still write, so the ports close after the last of them.
import type { CompletionPort } from './port/completion-port.js';

const openPorts = new Set<CompletionPort>();

function closeAll(): void {
  for (const completionPort of openPorts) completionPort.close();
}

/** Node emits 'exit' next, and runs no JavaScript after that. */
function onUncaughtException(): void {
  const isHandled = process.listenerCount('uncaughtException') > 0 || process.hasUncaughtExceptionCaptureCallback();
  if (!isHandled) process.once('exit', closeAll);
}

export function closeAtExit(completionPort: CompletionPort): void {
  if (openPorts.size === 0) process.on('uncaughtExceptionMonitor', onUncaughtException);
  openPorts.add(completionPort);
}

export function closeNow(completionPort: CompletionPort): void {
  completionPort.close();
  openPorts.delete(completionPort);
  if (openPorts.size === 0) process.off('uncaughtExceptionMonitor', onUncaughtException);
}

/** For when 'exit' is being emitted. After its listeners, `process.exit` runs no hook but `reallyExit`. */
export function hookReallyExit(): void {
  const host = process as unknown as { reallyExit(code: number): void };
  const { reallyExit } = host;
  host.reallyExit = (code) => {
    closeAll();
    reallyExit.call(host, code);
  };
}
