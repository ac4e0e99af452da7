export type * from './api.js';
export { explore, simulate, type Test } from './simulate.js';
