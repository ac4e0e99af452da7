// Turns the process into one in which programs can run, for as long as any run has them.
import { createHook } from 'node:async_hooks';
import { syncBuiltinESMExports } from 'node:module';
import { Patches, routeSockets } from '@anyloop/node-net';
import { patchChance, patchClocks, patchNames } from './globals.js';
import { adoptHttp2Stream, adoptServerConnection, patchHttp } from './http.js';
import { currentProgram, outsidePrograms, type Program } from './program.js';
import { adoptFileHandle, adoptRealWork, patchWebAssembly } from './real-work.js';
import { adoptImmediate, adoptTimeout, patchRefresh } from './timers.js';
import { patchFastTimers, patchFetch, prepareUndici } from './undici.js';

/** Where `defaultLoop` looks for the loop of the simulated host. */
const SIMULATED_LOOP = Symbol.for('anyloop.simulatedLoop');

const ADOPTERS = new Map<string, (program: Program, resource: never) => void>([
  ['Timeout', adoptTimeout],
  ['Immediate', adoptImmediate],
  ['HTTP2STREAM', adoptHttp2Stream],
  ['HTTPINCOMINGMESSAGE', adoptServerConnection],
]);

const patches = new Patches();
const patchedTimers = new Set<object>();
const users = new Set<object>();

function adopt(_id: number, type: string, _trigger: number, resource: object): void {
  if (type === 'FILEHANDLE') adoptFileHandle(resource as never);
  const program = currentProgram();
  if (!program) return;
  program.run.activity++;
  const adopter = ADOPTERS.get(type);
  if (adopter) adopter(program, resource as never);
  else if (type !== 'PROMISE') adoptRealWork(program, type, resource as never);
}

function install(): void {
  const currentLoop = () => currentProgram()?.loop;
  routeSockets(patches, { forSocket: currentLoop, forServer: currentLoop, forTls: currentLoop });
  patches.replace(globalThis as unknown as Record<symbol, unknown>, SIMULATED_LOOP, () => currentLoop);
  for (const patch of [patchClocks, patchChance, patchNames, patchRefresh, patchHttp, patchWebAssembly]) patch(patches);
  const noticeDispatcher = patchFetch(patches);
  const before = () => {
    const program = currentProgram();
    if (program) program.run.activity++;
    noticeDispatcher();
  };
  const hook = createHook({ init: adopt, before }).enable();
  patches.onUndo(() => hook.disable());
  syncBuiltinESMExports();
}

/** Does what takes real time, and gives the function that makes the process ready for the programs of `run`. */
export async function prepareEnvironment(): Promise<(run: object) => void> {
  const timerPrototypes = await outsidePrograms(prepareUndici);
  return (run) =>
    outsidePrograms(() => {
      if (users.size === 0) install();
      users.add(run);
      for (const prototype of timerPrototypes) {
        if (!patchedTimers.has(prototype)) patchFastTimers(patches, prototype);
        patchedTimers.add(prototype);
      }
    });
}

/** Puts everything back once no run needs it. */
export function leaveEnvironment(run: object): void {
  if (!users.delete(run) || users.size > 0) return;
  patches.undo();
  patchedTimers.clear();
  syncBuiltinESMExports();
}
