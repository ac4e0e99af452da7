import { describe, test } from 'vitest';
import { expectKitToPass, WHOLE_KIT } from '../../conformance/test/support/command.js';

describe.skipIf(process.platform === 'win32').concurrent('the conformance kit', WHOLE_KIT, () => {
  test.for(['poll', 'select'])('passes on %s', (backend) => expectKitToPass([process.execPath], [backend]));
});
