import { release } from 'node:os';
import { hostTarget, mayHaveSeccompFilter } from '@anyloop/native';
import { probeTls, type TlsProbe } from '@anyloop/tls';
import { type BackendProbe, createLoop, probeBackends } from 'anyloop';
import { type Finding, findObstacles } from './findings.js';
import { version } from './own-package.js';
import { probeRingInChild } from './ring-probe.js';

/** What `anyloop doctor --json` prints. */
export interface Report {
  version: string;
  node: string;
  target: string;
  kernel: string;
  /** The value of `ANYLOOP_BACKEND`. */
  requested: string | null;
  /** The backend of `createLoop()`, or `null` if that throws `error`. */
  auto: string | null;
  error?: string;
  backends: BackendProbe[];
  tls: TlsProbe;
  findings: Finding[];
}

function tryAuto(): Pick<Report, 'auto' | 'error'> {
  try {
    const loop = createLoop();
    loop.close();
    return { auto: loop.backend };
  } catch (error) {
    return { auto: null, error: (error as Error).message };
  }
}

/** Opens a loop on every backend, and looks for the causes of what fails. */
export function examine(): Report {
  const ring = mayHaveSeccompFilter() ? probeRingInChild() : undefined;
  const backends = probeBackends().map((probe) => (probe.name === ring?.name ? ring : probe));
  return {
    version,
    node: process.versions.node,
    target: hostTarget,
    kernel: release(),
    requested: process.env.ANYLOOP_BACKEND?.trim() || null,
    ...tryAuto(),
    backends,
    tls: probeTls(),
    findings: findObstacles(backends),
  };
}

function formatBackend({ name, available, reason, remedy }: BackendProbe): string {
  return `  ${name.padEnd(8)}${available ? 'works' : `unavailable: ${reason}\n${' '.repeat(10)}${remedy}`}`;
}

function formatChoice({ auto, error, requested }: Report): string {
  if (auto === null) return `createLoop() fails. ${error}`;
  return `auto picks ${auto}${requested === null ? '' : ` (ANYLOOP_BACKEND=${requested})`}.`;
}

function formatTls({ engine, reason }: TlsProbe): string {
  if (engine === null) return `startTls() fails. ${reason}`;
  return engine === 'native'
    ? `TLS uses the native engine: ${reason}.`
    : `TLS uses node:tls, which is slower than the native engine: ${reason}.`;
}

/** The report, for people. */
export function formatReport(report: Report): string {
  return [
    `anyloop ${report.version} on Node ${report.node}, ${report.target}, kernel ${report.kernel}`,
    report.backends.map(formatBackend).join('\n'),
    formatChoice(report),
    formatTls(report.tls),
    ...report.findings.map(({ topic, problem, remedy }) => `${topic}: ${problem}\n  ${remedy}`),
  ].join('\n\n');
}
