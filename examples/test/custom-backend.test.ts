import { conformance } from '@anyloop/conformance';
import { test } from 'vitest';

conformance(new URL('../custom-backend/index.mjs', import.meta.url), { test });
