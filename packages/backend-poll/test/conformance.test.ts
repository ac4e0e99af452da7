import { conformance } from '@anyloop/conformance';
import { describe, test } from 'vitest';

describe.skipIf(process.platform === 'win32').each(['poll', 'select'])('%s', (backend) => {
  conformance(backend, { test });
});
