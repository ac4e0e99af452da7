import { createRequire } from 'node:module';
import { expect, test, vi } from 'vitest';

// Vitest fakes process.nextTick for Node's own modules too, and so leaves it alone unless it is asked.
createRequire(import.meta.url)('./suite.cjs')({ test, expect, tool: vi, settings: {} });
