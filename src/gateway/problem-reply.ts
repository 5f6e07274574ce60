import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import { type Problem, type ProblemBody, type ProblemCode, STATUS_OF } from "./problem.ts";

/** Browsers get a page, everyone else `application/problem+json`. */
export function sendProblem(request: IncomingMessage, response: ServerResponse, problem: Problem): void {
  const status = STATUS_OF[problem.code];
  const body: ProblemBody = {
    title: STATUS_CODES[status] ?? "",
    status,
    code: problem.code,
    detail: problem.message,
  };
  const isPage = wantsPage(request);
  const text = isPage ? pageOf(body) : `${JSON.stringify(body)}\n`;
  response.writeHead(status, body.title, {
    ...problem.headers,
    ...(status === 401 && { "www-authenticate": 'Bearer realm="podwright"' }),
    "content-type": isPage ? "text/html; charset=utf-8" : "application/problem+json",
    "content-length": Buffer.byteLength(text),
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
  });
  response.end(text);
}

export function wantsPage(request: IncomingMessage): boolean {
  return request.headers.accept?.includes("text/html") ?? false;
}

const HEADINGS: Partial<Record<ProblemCode, string>> = {
  BadLink: "This link does not work",
  Unauthenticated: "You are not signed in to this page",
  PodFailed: "Your pod could not start",
  TemplateRefused: "Your pod could not start",
  StartTimeout: "Your pod did not start in time",
  TooManyPods: "There is no room for your pod right now",
};

function pageOf({ title, status, code, detail }: ProblemBody): string {
  const heading = HEADINGS[code] ?? title;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>${heading}</title>
<style>:root { color-scheme: light dark } body { font: 1.1rem/1.5 system-ui; max-width: 40rem; margin: 4rem auto; padding: 0 1rem }</style>
<h1>${heading}</h1>
<p>${escapeHtml(detail.charAt(0).toUpperCase() + detail.slice(1))}.</p>
<p><small>${status} ${code}</small></p>
</html>
`;
}

function escapeHtml(text: string): string {
  return text.replaceAll(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
