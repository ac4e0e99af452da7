import type { Case } from '../toolkit/suite.js';
import { streams } from './streams.js';

/** Every case of the kit, in the order of running. */
export const cases: readonly Case[] = [...streams];
