// Runs statements in one pipeline and prints their rows.
//
//   PGHOST=localhost PGUSER=ada PGPASSWORD=secret node examples/postgres/main.mjs 'select now()' 'table accounts'
//
// PGPORT and PGDATABASE work too. With PGSSLROOTCERT, the file of a certificate to trust, the connection uses TLS.
import { readFileSync } from 'node:fs';
import { connect } from './connection.mjs';

const { PGHOST, PGPORT = 5432, PGUSER = 'postgres', PGPASSWORD, PGDATABASE, PGSSLROOTCERT } = process.env;
const connection = await connect({
  host: PGHOST,
  port: Number(PGPORT),
  user: PGUSER,
  password: PGPASSWORD,
  database: PGDATABASE,
  tls: PGSSLROOTCERT && { ca: readFileSync(PGSSLROOTCERT) },
});

const results = await Promise.all(process.argv.slice(2).map((statement) => connection.query(statement)));
for (const { rows, tag } of results) {
  if (rows.length > 0) console.table(rows);
  console.log(tag);
}
await connection.close();
