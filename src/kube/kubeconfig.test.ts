import { join } from "node:path";
import { expect, test } from "vitest";
import { ENCODINGS, temporaryFolder } from "../../test/support/source-files.ts";
import { KubeconfigError } from "./errors.ts";
import { loadClusterConfig } from "./kubeconfig.ts";

function folder(files: Record<string, string | object>) {
  const saved = (content: string | object) =>
    typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content);
  return temporaryFolder(Object.fromEntries(Object.entries(files).map(([name, content]) => [name, saved(content)])));
}

const config = (cluster: object = {}, user: object = {}) => ({
  clusters: [{ name: "c", cluster: { server: "https://api.example.test", ...cluster } }],
  users: [{ name: "u", user }],
  contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
  "current-context": "x",
});

const load = (content: string | object, env = {}) =>
  loadClusterConfig({ kubeconfig: join(folder({ config: content }), "config"), env });

test("the flag comes before KUBECONFIG, that before the home folder, and that before the pod's account", () => {
  const at = (name: string) => config({ server: `https://${name}.test` });
  const files = { flag: at("flag"), env: at("env"), ".kube/config": at("home"), namespace: "pods\n", "ca.crt": "CA" };
  const root = folder(files);
  const inPod = { KUBERNETES_SERVICE_HOST: "fd00::1", KUBERNETES_SERVICE_PORT: "443" };
  const all = { ...inPod, HOME: root, KUBECONFIG: join(root, "env") };
  const choose = (env: NodeJS.ProcessEnv, kubeconfig?: string) =>
    loadClusterConfig({ env, kubeconfig, serviceAccountDir: root });

  expect(choose(all, join(root, "flag")).server).toBe("https://flag.test");
  expect(choose(all).server).toBe("https://env.test");
  expect(choose({ ...inPod, HOME: root }).server).toBe("https://home.test");
  expect(choose({ ...inPod, HOME: join(root, "nobody") })).toMatchObject({
    server: "https://[fd00::1]:443",
    namespace: "pods",
    user: { tokenFile: join(root, "token") },
  });
  expect(() => choose({ HOME: join(root, "nobody") })).toThrow(/no kubeconfig at .*podwright dev/);
});

test("merged files: the first to define a name wins, and paths are relative to the file that names them", () => {
  const root = folder({
    "a/config": { "current-context": "x", users: [{ name: "u", user: { tokenFile: "token" } }], clusters: null },
    "b/config": { ...config({ "certificate-authority": "ca.pem" }, { token: "loser" }), "current-context": "other" },
    "b/ca.pem": "CA",
    empty: "",
  });
  const KUBECONFIG = ["absent", "empty", "a/config", "b/config"].map((name) => join(root, name)).join(":");
  const loaded = loadClusterConfig({ env: { KUBECONFIG } });
  expect(loaded).toMatchObject({ ca: "CA", user: { tokenFile: join(root, "a/token"), token: undefined } });
});

test.each([
  ["api.example.test:6443", "https://api.example.test:6443"],
  ["10.0.0.1", "https://10.0.0.1"],
  ["https://rancher.test/k8s/clusters/c-1", "https://rancher.test/k8s/clusters/c-1"],
])("the server %s is %s", (server, expected) => {
  expect(load(config({ server })).server).toBe(expected);
});

test("credentials are never sent in the clear", () => {
  expect(load(config({ server: "http://127.0.0.1:8001" }, { token: "t" })).user.token).toBeUndefined();
});

test.each([
  ["https://api.example.test", "", true],
  ["https://api.example.test", "example.test", false],
  ["https://api.example.test", "other.test, .example.test", false],
  ["https://example.test", ".example.test", true],
  ["https://badexample.test", "example.test", true],
  ["https://api.example.test:6443", "api.example.test:6443", false],
  ["https://api.example.test:6443", "api.example.test:443", true],
  ["https://api.example.test", "*", false],
  ["https://10.96.0.1", "10.96.0.0/12", false],
  ["https://10.200.0.1", "10.96.0.0/12,nonsense/99", true],
  ["https://[fd00::1]", "fd00::/8", false],
  ["https://127.0.0.1:6443", "", false],
  ["https://localhost:6443", "", false],
])("with HTTPS_PROXY, %s under NO_PROXY=%s is proxied: %s", (server, NO_PROXY, proxied) => {
  const { proxyUrl } = load(config({ server }), { HTTPS_PROXY: "proxy.test:3128", NO_PROXY });
  expect(proxyUrl).toBe(proxied ? "http://proxy.test:3128" : undefined);
});

test.each([
  ["broken YAML", 'users:\n- token: "hunter2\n  x: [', /config:\d: not valid YAML/],
  ["text", "hunter2", /config: not a kubeconfig/],
  ["a section that is no list", { ...config(), clusters: { c: "hunter2" } }, /clusters must be a list/],
  ["a null entry", { ...config(), contexts: [null] }, /no context named "x"/],
  ["no current context", { ...config(), "current-context": "" }, /Pass --context/],
  ["an unknown user", { ...config(), users: [] }, /no user named "u"/],
  ["a server that is no URL", config({ server: "ftp://x" }), /no valid server URL/],
  ["a bad proxy", config({ "proxy-url": "http://hunter2:[" }), /proxy is not a valid URL/],
  ["a SOCKS proxy", config({ "proxy-url": "socks5://me:hunter2@127.0.0.1:1080" }), /not SOCKS/],
  ["a password alone", config({}, { username: "me", password: "hunter2" }), /password are not supported/],
  ["groups to impersonate without a user", config({}, { "as-groups": ["viewers"] }), /as-groups without as/],
  ["a missing file", config({ "certificate-authority": "gone.pem" }), /gone\.pem/],
  ["a plugin without a command", config({}, { exec: { args: [] } }), /exec has no command/],
  ["a certificate without its key", config({}, { "client-certificate-data": "eA==" }), /without its key/],
  ["an auth provider", config({}, { "auth-provider": { name: "gcp" } }), /exec plugin instead/],
])("%s is refused by name, without quoting the file", (_, content, message) => {
  expect(() => load(content)).toThrow(KubeconfigError);
  expect(() => load(content)).toThrow(message);
  expect(() => load(content)).not.toThrow(/hunter2/);
});

const handWritten = `current-context: x
contexts:
  - name: x
    context:
      <<: {cluster: c}
      namespace: shop
clusters:
  - name: c
    cluster: {server: "https://api.example.test", insecure-skip-tls-verify: yes}
`;

test.each(Object.keys(ENCODINGS).filter((form) => !form.includes("without a mark")))(
  "a kubeconfig with a merge key and a yes, saved with %s, reads as it does for kubectl",
  (form) => {
    expect(load(ENCODINGS[form]!(handWritten))).toMatchObject({ namespace: "shop", insecure: true });
  },
);

test("a namespace that YAML reads as a number is refused, and not taken for the default", () => {
  const content = { ...config(), contexts: [{ name: "x", context: { cluster: "c", namespace: 2024 } }] };
  expect(() => load(content)).toThrow(/the namespace of context "x" is not text. Quote it/);
});
