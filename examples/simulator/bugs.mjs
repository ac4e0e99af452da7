// Two wrong versions of parts of journal.mjs. Both pass a test on a real loopback socket and a real disk.
export const bugs = {
  parser: {
    /** Takes each chunk to hold whole lines. */
    async *readLines(socket) {
      for await (const chunk of socket) yield* chunk.toString().split('\n').filter(Boolean);
    },
  },

  log: {
    /** Lets the client be told "ok" while the sync is still under way. */
    async commit(file, record, position) {
      await file.write(record, position);
      file.sync().catch(console.error);
    },
  },
};
