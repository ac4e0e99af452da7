import { conformance } from '@anyloop/conformance';
import { test } from 'vitest';

conformance('node', { test });
