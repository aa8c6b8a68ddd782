// Prints the id of each event that it accepts.
import { writeSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const STATUS = 200;

createServer(async (request, response) => {
  const event = /** @type {{id: string}} */ (await json(request));
  writeSync(1, `${event.id}\n`);
  response.writeHead(STATUS).end();
}).listen(Number(process.env.PORT), "127.0.0.1");
