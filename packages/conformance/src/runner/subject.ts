import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { argumentError, type Backend, type Loop } from '@anyloop/core';
import { createLoop } from 'anyloop';
import type { Layering, Origin } from '../toolkit/context.js';

/**
 * The backend to test: a name that `createLoop` knows, a module (a path, file URL or package name, with `#export` to
 * choose among several backends), or the object itself. `sim` names the simulator.
 */
export type BackendSource = string | URL | Backend | { aroundCase: AroundCase; layer?: Layering };

/**
 * What a module exports as `aroundCase` when its loops exist only inside some scope, as a simulator's do.
 * It calls `run` once, with a function that opens a loop on one and the same host, and settles as `run` does.
 */
export type AroundCase = (run: (openLoop: () => Loop) => Promise<void>) => Promise<unknown>;

/** What a module may export, beside any number of backends. */
interface Exports extends Record<string, unknown> {
  aroundCase?: AroundCase;
  layer?: Layering;
}

/** A backend, ready to be tested. */
export interface Subject extends Origin {
  aroundCase: AroundCase;
}

const BACKEND_NAME = /^[a-z]+$/;

function isBackend(value: unknown): value is Backend {
  const candidate = value as Partial<Backend> | null | undefined;
  return typeof candidate?.open === 'function' && typeof candidate.seamVersion === 'number';
}

function onHost(backend: string | Backend): AroundCase {
  return (run) => run(() => createLoop({ backend: backend as Backend }));
}

function chooseBackend(exported: Exports, file: string, exportName: string | undefined): Backend | string {
  if (!exportName && typeof exported.backend === 'string') return exported.backend;
  const chosen = exported[exportName ?? 'default'];
  if (isBackend(chosen)) return chosen;
  if (!exportName && isBackend(exported)) return exported;
  const names = Object.keys(exported).filter((name) => isBackend(exported[name]));
  if (!exportName && names.length === 1) return exported[names[0] as string] as Backend;
  const advice =
    names.length === 0
      ? 'a module that exports a Backend ({ name, seamVersion, open })'
      : `followed by ${names.map((name) => `#${name}`).join(' or ')}, to choose one of the module's backends`;
  throw argumentError('ERR_INVALID_ARG_VALUE', 'backend', advice, exportName ? `${file}#${exportName}` : file);
}

function loadModule(source: string): Subject {
  const [, location = source, exportName] = /^(.+)#([\w$]+)$/.exec(source) ?? [];
  const path = location.startsWith('file:') ? fileURLToPath(location) : location;
  const requireFromHere = createRequire(join(process.cwd(), 'index.js'));
  const file = requireFromHere.resolve(existsSync(path) ? resolve(path) : path);
  const exported = requireFromHere(file) as Exports;
  return {
    aroundCase: exported.aroundCase ?? onHost(chooseBackend(exported, path, exportName)),
    specifier: exportName ? `${file}#${exportName}` : file,
    scoped: exported.aroundCase !== undefined,
    layer: exported.layer,
  };
}

/** Finds the backend that `source` names. */
export function loadSubject(source: BackendSource): Subject {
  if (isBackend(source)) return { aroundCase: onHost(source) };
  if (source instanceof URL) return loadModule(source.href);
  if (source === 'sim') return loadModule(require.resolve('@anyloop/backend-sim/conformance'));
  if (typeof source !== 'string') {
    if (typeof source?.aroundCase === 'function')
      return { aroundCase: source.aroundCase, layer: source.layer, scoped: true };
    throw argumentError('ERR_INVALID_ARG_TYPE', 'backend', 'a name, a module path or a Backend', source);
  }
  return BACKEND_NAME.test(source) ? { aroundCase: onHost(source), specifier: source } : loadModule(source);
}
