import { describe, expect } from "vitest";
import { test } from "../../support/fixtures.ts";
import { blocksIn, PAGES } from "./markdown.ts";
import { follow } from "./reader.ts";
import { isRun, scriptOf } from "./script.ts";

/** These change the whole cluster, so they take turns on one of their own. */
const ADMINISTRATION = ["docs/install.md", "docs/operations.md"];

const stepsOf = (page) => scriptOf(blocksIn(page));

describe.concurrent("each command succeeds, and prints what the page says", () => {
  test(ADMINISTRATION.join(" and "), async ({ ownCluster: { sandbox } }) => {
    // No simulated pod runs a process, so this one stands in for the installed operator.
    const operator = await sandbox.startOperator({ namespaces: "all" });
    const steps = ADMINISTRATION.flatMap(stepsOf);
    const uninstalls = ({ command }) => command.startsWith("podwright uninstall");
    await follow(
      steps.filter((step) => !uninstalls(step)),
      sandbox,
    );
    await operator.stop();
    await follow(steps.filter(uninstalls), sandbox);
  });

  test.for(PAGES.filter((page) => !ADMINISTRATION.includes(page) && blocksIn(page).some(isRun)))(
    "%s",
    async (page, { sandbox }) => {
      const { gatewayUrl } = await sandbox.startOperator({ args: ["--domain=localhost"] });
      await follow(stepsOf(page), sandbox, gatewayUrl);
    },
  );
});

test.for(PAGES)("every block of %s is run, compared or exempted", (page) => {
  expect(() => stepsOf(page)).not.toThrow();
});

test.for([
  ["an unknown language", "```bash\nls\n```\n", "nothing checks"],
  ["no language", "~~~\nls\n~~~\n", "nothing checks"],
  ["an indented block", "Run:\n\n    ls\n", "nothing checks"],
  ["YAML in a list", "1. Apply:\n   ```yaml\n   a: 1\n   ```\n", "nothing checks"],
  ["a command passed off as text", "```text\npodwright list\n```\n", "nothing checks"],
  ["output of a block that is not run", "<!-- not run: it needs Flux -->\n```sh\nls\n```\n```json\n{}\n```", "nothing"],
  ["an exemption without a reason", "<!-- not run: -->\n```sh\nls\n```\n", "say why"],
  ["an exemption that cites no real test", "<!-- not run: see the file test/no.ts -->\n```sh\nls\n```\n", "test/no.ts"],
  ["an excerpt that has drifted", "```yaml\n# From examples/shop/app.yaml\nkind: Other\n```\n", "has no line"],
])("no block escapes: %s", ([, markdown, complaint]) => {
  expect(() => scriptOf(blocksIn("page.md", markdown))).toThrow(complaint);
});
