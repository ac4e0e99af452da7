export { ThreadPoolFiles } from './thread-pool.js';
