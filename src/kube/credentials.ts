import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import type { Clock } from "./clock.ts";
import { KubeconfigError, messageOf } from "./errors.ts";
import type { ClusterConfig, ExecPlugin } from "./kubeconfig.ts";

export interface Credential {
  token?: string;
  cert?: string;
  key?: string;
  expiresAt: number;
}

interface ExecStatus {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/** The kubelet rotates a token file well before the old token expires. */
const TOKEN_FILE_LIFE_MS = 60_000;

/** Keeps one credential current. Concurrent callers share one refresh. */
export class Credentials {
  readonly #config: ClusterConfig;
  readonly #clock: Clock;
  #current: Credential | undefined;
  #loading: Promise<Credential> | undefined;
  #lastRead: string | undefined;

  constructor(config: ClusterConfig, clock: Clock) {
    this.#config = config;
    this.#clock = clock;
  }

  async get(): Promise<Credential> {
    if (this.#current && this.#clock.now() < this.#current.expiresAt) return this.#current;
    this.#loading ??= this.#load().finally(() => (this.#loading = undefined));
    this.#current = await this.#loading;
    return this.#current;
  }

  /** Forgets a credential that the server refused. Returns whether the next one could differ. */
  reject(credential: Credential): boolean {
    if (this.#current === credential) this.#current = undefined;
    return Boolean(this.#config.user.exec ?? this.#config.user.tokenFile);
  }

  async #load(): Promise<Credential> {
    const { token, tokenFile, cert, key, exec } = this.#config.user;
    if (tokenFile) {
      return { token: await this.#readToken(tokenFile), cert, key, expiresAt: this.#clock.now() + TOKEN_FILE_LIFE_MS };
    }
    // As for kubectl, a credential that the kubeconfig holds itself comes before its plugin.
    if (!exec || token || cert) return { token, cert, key, expiresAt: Infinity };
    const status = await runPlugin(exec, this.#config);
    return {
      token: status.token,
      cert: status.clientCertificateData,
      key: status.clientKeyData,
      expiresAt: status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : Infinity,
    };
  }

  /** A file that is missing or empty for a moment, in mid-rotation, leaves the last token in use. */
  async #readToken(path: string): Promise<string | undefined> {
    this.#lastRead ??= this.#config.user.token;
    try {
      this.#lastRead = (await readFile(path, "utf8")).trim() || this.#lastRead;
    } catch (error) {
      if (!this.#lastRead) throw new KubeconfigError(`cannot read the token: ${messageOf(error)}`);
    }
    return this.#lastRead;
  }
}

async function runPlugin(plugin: ExecPlugin, config: ClusterConfig): Promise<ExecStatus> {
  const interactive = plugin.interactiveMode !== "Never" && isatty(0);
  const cluster = plugin.provideClusterInfo ? clusterInfo(config) : undefined;
  const info = { apiVersion: plugin.apiVersion, kind: "ExecCredential", spec: { interactive, cluster } };
  const extra = Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value]));
  const failure = (cause: string): KubeconfigError =>
    new KubeconfigError(`the kubeconfig's credential plugin "${plugin.command}" ${cause}`.trim());
  if (plugin.interactiveMode === "Always" && !interactive) throw failure("needs a terminal on standard input.");

  const child = spawn(plugin.command, plugin.args ?? [], {
    env: { ...process.env, ...extra, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
  });
  const [output] = await Promise.all([text(child.stdout), once(child, "close")]).catch((error: unknown) => {
    throw failure(`did not start: ${messageOf(error)}. ${plugin.installHint ?? ""}`);
  });
  if (child.exitCode !== 0) throw failure(`exited with ${child.exitCode ?? child.signalCode}.`);
  const status = parseStatus(output);
  if (!status?.token && !status?.clientCertificateData) throw failure("printed no ExecCredential.");
  if (!status.clientCertificateData !== !status.clientKeyData) {
    throw failure("printed a certificate or a key without the other.");
  }
  if (status.expirationTimestamp && Number.isNaN(Date.parse(status.expirationTimestamp))) {
    throw failure("printed an expirationTimestamp that is no time.");
  }
  return status;
}

function clusterInfo({ server, ca, serverName, insecure, proxyUrl, pluginConfig }: ClusterConfig): object {
  return {
    server,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "tls-server-name": serverName,
    "insecure-skip-tls-verify": insecure,
    "proxy-url": proxyUrl,
    config: pluginConfig,
  };
}

function parseStatus(output: string): ExecStatus | undefined {
  try {
    return (JSON.parse(output) as { status?: ExecStatus }).status;
  } catch {
    return undefined;
  }
}
