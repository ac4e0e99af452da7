import { compareWithNode } from './support/compare.js';

compareWithNode([process.execPath]);
