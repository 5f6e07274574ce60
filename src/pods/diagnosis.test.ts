import { expect, test } from "vitest";
import { latestWarningIn } from "./diagnosis.ts";

const mount = { reason: "FailedMount", message: "no secret", lastTimestamp: "2026-01-01T10:00:05Z" };
const scheduling = { reason: "FailedScheduling", message: "no node", lastTimestamp: null };
const [BEFORE, AFTER] = ["2026-01-01T10:00:01.000000Z", "2026-01-01T10:00:05.500000Z"];

test.each([
  ["an earlier eventTime", { ...scheduling, eventTime: BEFORE }, "FailedMount: no secret"],
  ["a later eventTime", { ...scheduling, eventTime: AFTER }, "FailedScheduling: no node"],
  [
    "a series that went on",
    { ...scheduling, eventTime: BEFORE, series: { lastObservedTime: AFTER } },
    "FailedScheduling: no node",
  ],
  ["no time at all", scheduling, "FailedMount: no secret"],
  ["a later one that quotes output", { reason: "Unhealthy", lastTimestamp: AFTER }, "FailedMount: no secret"],
])("the latest warning, beside %s", (_, other, expected) => {
  expect(latestWarningIn([mount, other])).toBe(expected);
  expect(latestWarningIn([other, mount])).toBe(expected);
});
