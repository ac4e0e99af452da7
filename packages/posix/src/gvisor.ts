import { version } from 'node:os';

/**
 * Whether the kernel is gVisor, the sandbox of Cloud Run and GKE. Some of its calls succeed without doing what Linux's
 * do, so trying them tells nothing. It always gives this made-up build date.
 */
export const IN_GVISOR: boolean = process.platform === 'linux' && version() === '#1 SMP Sun Jan 10 15:06:54 PST 2016';
