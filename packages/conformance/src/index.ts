export { type ConformanceOptions, conformance, type TestFunction } from './runner/register.js';
export { type CaseResult, type KitOptions, type Report, type RunOptions, runConformance } from './runner/run.js';
export type { AroundCase, BackendSource } from './runner/subject.js';
export type { Layering } from './toolkit/context.js';
