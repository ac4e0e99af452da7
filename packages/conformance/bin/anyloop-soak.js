#!/usr/bin/env node
require('../dist/soak.js');
