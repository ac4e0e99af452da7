import { assertWholePattern, MIB, pattern } from '../toolkit/bytes.js';
import { readers, readToEnd, writers } from '../toolkit/styles.js';
import { suite } from '../toolkit/suite.js';

export const streams = suite('streams', (it) => {
  for (const [style, reader] of Object.entries(readers)) {
    it(`${style} gets a large stream whole`, async (t) => {
      const [client, server] = await t.narrowTcp();
      const sending = client.write(pattern(MIB)).then(() => client.shutdown());
      const [bytes] = await Promise.all([readToEnd(t, server, reader), sending]);
      assertWholePattern(bytes, MIB);
    });
  }

  for (const [style, writer] of Object.entries(writers)) {
    it(`${style} sends a large stream whole`, async (t) => {
      const [client, server] = await t.narrowTcp();
      const sending = writer(t, client, pattern(MIB)).then(() => client.shutdown());
      const [bytes] = await Promise.all([readToEnd(t, server), sending]);
      assertWholePattern(bytes, MIB);
    });
  }
});
