require('./suite.cjs')({ test, expect, tool: jest, settings: process.env.LEGACY ? { legacyFakeTimers: true } : {} });
