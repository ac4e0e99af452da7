// The ring in each tier, at its usual size and at one where every queue overflows.
import { createUringBackend } from '@anyloop/backend-uring';

export const full = createUringBackend({ tier: 'full' });
export const basic = createUringBackend({ tier: 'basic' });
export const tinyFull = createUringBackend({ tier: 'full', entries: 2, buffers: 2 });
export const tinyBasic = createUringBackend({ tier: 'basic', entries: 2, buffers: 2 });
