import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { startServer } from './start-server.js';

export const LARGE = randomBytes(5_000_000);

/** A folder that is removed when the test ends. */
export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'anyloop-example-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Runs the static file server on a small site, beside which lies a file that it must not serve. */
export async function serveSite(backend?: string): Promise<{ port: number; url: string; root: string }> {
  const root = join(temporaryFolder(), 'site');
  mkdirSync(join(root, 'sub'), { recursive: true });
  const files = {
    'index.html': 'home',
    'sub/index.html': 'sub',
    'größe 1.txt': 'text',
    empty: '',
    'large.bin': LARGE,
    '.env': 'private',
    '../site-private.txt': 'private',
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(root, name), content);
  const port = await startServer('static-files/server.mjs', backend, root);
  return { port, root, url: `http://127.0.0.1:${port}` };
}
