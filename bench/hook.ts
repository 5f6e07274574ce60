import { systemClock } from "../src/kube/clock.ts";
import { Informer } from "../src/kube/informer.ts";
import { Deployments, Pods } from "../src/kube/resources.ts";
import { hasFinished } from "../src/pods/liveness.ts";
import { InlineApp, variables, workload } from "../test/cluster/engine/apps.ts";
import { against, bareWrites, median, onSimulatedCluster, report, spread } from "./measure.ts";

const [WARM_UPS, ROUNDS] = [5, 20];

await onSimulatedCluster(async (sandbox) => {
  const { kube, namespace, signal } = sandbox;
  const [app] = await Promise.all([InlineApp.open(sandbox), sandbox.startOperator({ args: ["--log-level=info"] })]);
  const hooks = [
    {
      name: "migrate",
      when: "Pre",
      from: { workload: "Deployment/web" },
      command: ["true"],
      env: variables({ SIM_RUN_SECONDS: 1, SIM_LOG: "done" }),
    },
  ];

  // Both moments are seen through watches, so their delays cancel out.
  const [hookEnded, imageSeen] = [new Map<string, number>(), new Map<string, number>()];
  const first = (times: Map<string, number>, image = ""): unknown =>
    times.has(image) || times.set(image, performance.now());
  const watching = { clock: systemClock, namespaces: [namespace] };
  await Promise.all([
    new Informer(kube, Pods, {
      ...watching,
      labelSelector: "podwright.dev/task",
      onChange: (pod) => hasFinished(pod) && first(hookEnded, pod.spec?.containers[0]?.image),
    }).start(signal),
    new Informer(kube, Deployments, {
      ...watching,
      onChange: ({ spec }) => first(imageSeen, spec?.template.spec?.containers[0]?.image),
    }).start(signal),
  ]);

  const [gaps, floor]: [number[], number[]] = [[], []];
  for (let round = -WARM_UPS; round < ROUNDS; round++) {
    const image = `example.test/web:${round + WARM_UPS}`;
    await app.deploy({ resources: [workload("Deployment", "web", { container: { image } })], hooks });
    if (round < 0) continue;
    gaps.push(imageSeen.get(image)! - hookEnded.get(image)!);
    floor.push(...(await bareWrites(sandbox, 10)));
  }
  report(`From a hook's end to the write of its Deployment, ${ROUNDS} rounds`, [
    ["podwright", "One bare write", "Ratio"],
    [spread(gaps), spread(floor), against(median(gaps) / median(floor), { atMost: 10 })],
  ]);
});
