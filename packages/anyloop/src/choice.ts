import {
  type Backend,
  type BackendUnavailableError,
  backendUnavailable,
  errorCode,
  type Loop,
  type LoopSettings,
  openLoop,
} from '@anyloop/core';
import { mayHaveSeccompFilter } from '@anyloop/native';
import { BACKEND_NAMES, type BackendName, loadBackend } from './backends.js';
import { backendsFromEnvironment, type Config } from './config.js';

/** Whether a backend works here. */
export interface BackendProbe {
  name: BackendName;
  available: boolean;
  /** Why not. */
  reason?: string;
  /** What would make it work. */
  remedy?: string;
}

/** The backends that can be tried without being asked for: a seccomp filter may kill the process for trying io_uring. */
function safeBackends(): BackendName[] {
  return mayHaveSeccompFilter() ? BACKEND_NAMES.filter((name) => name !== 'uring') : BACKEND_NAMES;
}

const NOT_TRIED = {
  reason: 'it was not tried, because a seccomp filter may be in force, and some kill a process that uses io_uring',
  remedy: "If 'npx anyloop doctor' finds that it works, ask for it by name: ANYLOOP_BACKEND=uring,epoll.",
};

function tryOpen(candidate: BackendName | Backend, settings?: LoopSettings): Loop | BackendUnavailableError {
  try {
    return openLoop(typeof candidate === 'string' ? loadBackend(candidate) : candidate, settings);
  } catch (error) {
    if (errorCode(error) === 'ERR_BACKEND_UNAVAILABLE') return error as BackendUnavailableError;
    throw error;
  }
}

/** Opens a loop on the first of the configured backends that works. */
export function openChosen({ backend = 'auto' }: Config, settings: LoopSettings): Loop {
  const candidates = backend === 'auto' ? (backendsFromEnvironment() ?? safeBackends()) : [backend].flat();
  const refusals: BackendUnavailableError[] = [];
  for (const candidate of candidates) {
    const opened = tryOpen(candidate, settings);
    if (!('reason' in opened)) return opened;
    refusals.push(opened);
  }
  if (refusals.length === 1) throw refusals[0];
  const names = refusals.map((each) => each.backend).join(' or ');
  const reasons = refusals.map((each) => `${each.backend}: ${each.reason}`).join('; ');
  throw backendUnavailable(names, reasons, [...new Set(refusals.map((each) => each.remedy))].join(' '));
}

/** Tries each backend for real, where that is safe, and lists them in the order that `auto` prefers. */
export function probeBackends(): BackendProbe[] {
  const safe = safeBackends();
  return BACKEND_NAMES.map((name) => {
    if (!safe.includes(name)) return { name, available: false, ...NOT_TRIED };
    const opened = tryOpen(name);
    if ('reason' in opened) return { name, available: false, reason: opened.reason, remedy: opened.remedy };
    opened.close();
    return { name, available: true };
  });
}
