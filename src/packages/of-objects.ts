import { fieldsAt } from "../objects/fields.ts";
import { InputError } from "../objects/input-error.ts";
import { groupKindOf, type Manifest, type Sourced } from "../objects/manifest.ts";
import { checkObjectCount } from "./limits.ts";
import { toManifest } from "./manifests.ts";
import { type Package, PACKAGE_FORMAT } from "./model.ts";

/** A package of objects that are already rendered. */
export function packageOf(source: Package["source"], objects: Sourced[]): Package {
  return { format: PACKAGE_FORMAT, source, objects, templates: {}, parameters: [], tasks: [], plans: [] };
}

/** The package that an App's `spec.resources` stand for. */
export function inlinePackage(resources: Manifest[]): Package {
  checkObjectCount(resources.length, "spec.resources");
  const objects = resources.map((resource, index) => {
    const origin = `spec.resources[${index}]`;
    const object = toManifest({ value: structuredClone(resource), placeOf: () => origin });
    const keys = Object.keys({ ...fieldsAt(object.data), ...fieldsAt(object.stringData) });
    if (groupKindOf(object) === "Secret" && keys.length > 0) {
      const problem = `secret/${object.metadata.name} holds data, which everyone who may read the App can see`;
      throw new InputError(`${origin}: ${problem}. Create the Secret separately and refer to it.`);
    }
    return { object, origin };
  });
  return packageOf("manifests", objects);
}
