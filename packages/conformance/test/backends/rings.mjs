// The ring as users get it, and then taking every stream that it can: in each tier, at its usual size and at one where
// every queue overflows.
import { createUringBackend } from '@anyloop/backend-uring';
import { observed } from './observed.mjs';

const eagerRing = (options) => observed(createUringBackend({ ...options, eager: true }));

export const usual = observed(createUringBackend());
export const full = eagerRing({ tier: 'full' });
export const basic = eagerRing({ tier: 'basic' });
export const tinyFull = eagerRing({ tier: 'full', entries: 2, buffers: 2 });
export const tinyBasic = eagerRing({ tier: 'basic', entries: 2, buffers: 2 });
