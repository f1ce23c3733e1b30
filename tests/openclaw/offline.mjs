// Preloaded into OpenClaw: no name but localhost resolves, so its update checks and catalogs never leave the machine.
import dns from "node:dns";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";

const local = (host) => host === "localhost" || net.isIP(host);
const notFound = (host) => Object.assign(new Error(`getaddrinfo ENOTFOUND ${host}`), { code: "ENOTFOUND" });

const { lookup } = dns;
dns.lookup = (host, ...rest) => (local(host) ? lookup(host, ...rest) : process.nextTick(rest.at(-1), notFound(host)));
const lookupAsync = dns.promises.lookup;
dns.promises.lookup = (host, options) => (local(host) ? lookupAsync(host, options) : Promise.reject(notFound(host)));
syncBuiltinESMExports();
