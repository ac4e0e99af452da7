import {
  type Backend,
  type BackendUnavailableError,
  backendUnavailable,
  errorCode,
  type Loop,
  type LoopSettings,
  openLoop,
} from '@anyloop/core';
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
  const candidates = backend === 'auto' ? (backendsFromEnvironment() ?? BACKEND_NAMES) : [backend].flat();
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

/** Tries each backend for real, and lists them in the order that `auto` prefers. */
export function probeBackends(): BackendProbe[] {
  return BACKEND_NAMES.map((name) => {
    const opened = tryOpen(name);
    if ('reason' in opened) return { name, available: false, reason: opened.reason, remedy: opened.remedy };
    opened.close();
    return { name, available: true };
  });
}
