import { type App, Apps } from "../../api/app.ts";
import { dependenciesOf } from "../../apps/dependencies.ts";
import type { ControllerContext } from "../../kube/controller.ts";
import { messageOf } from "../../kube/errors.ts";
import { Informer } from "../../kube/informer.ts";
import { keyOf, type ObjectName, type Stored } from "../../kube/types.ts";

/** Index keys. Neither can be the name of a namespace, which is one too. */
const DELETED_AND_WAITING = "/deleted";
const dependingOn = (dependency: ObjectName): string => `/needs/${keyOf(dependency)}`;

/** Every App, with just what says whom a change of it concerns. */
export class AppCache {
  readonly #informer: Informer<App>;

  /** `onChange` is called for an App that has changed, and for each that waits for it. */
  constructor({ kube, clock, log, namespaces }: ControllerContext, onChange: (app: Stored) => void) {
    this.#informer = new Informer(kube, Apps, {
      clock,
      namespaces,
      trim: ({ metadata: { managedFields: _fields, annotations: _annotations, ...metadata }, spec, status }) => ({
        metadata,
        spec: { dependsOn: spec.dependsOn },
        status: { waitsFor: status?.waitsFor },
      }),
      index: (app) => [
        app.metadata.namespace ?? "",
        ...dependenciesOf(app).map(dependingOn),
        ...(app.status?.waitsFor?.reason === "DependantsRemain" ? [DELETED_AND_WAITING] : []),
      ],
      onChange: (app, { previous, deleted }) => {
        const mayHaveLetGo = deleted || previous?.metadata.generation !== app.metadata.generation;
        const waiting = [
          ...this.dependantsOf(app.metadata).filter(({ status }) => status?.waitsFor),
          ...(mayHaveLetGo ? this.#informer.lookUp(DELETED_AND_WAITING) : []),
        ];
        for (const each of [app, ...waiting]) onChange(each);
      },
      onError: (error) => log.warn({ kind: Apps.kind, error: messageOf(error) }, "a watch failed"),
    });
  }

  start(signal: AbortSignal): Promise<void> {
    return this.#informer.start(signal);
  }

  get(name: ObjectName): Stored<App> | undefined {
    return this.#informer.get(name);
  }

  countIn(namespace: string): number {
    return this.#informer.lookUp(namespace).length;
  }

  dependantsOf(name: ObjectName): Stored<App>[] {
    return this.#informer.lookUp(dependingOn(name));
  }
}
