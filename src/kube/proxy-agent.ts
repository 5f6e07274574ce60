// Loaded only behind a proxy. The library is CommonJS, whose names the bundler does not give to a dynamic import.
export { HttpsProxyAgent } from "https-proxy-agent";
