import { definePlugin } from "kubehook";

let label = "owner";

export default definePlugin({
  name: "plugin-name",
  policy: true,
  subscriptions: [{ apiVersion: "apps/v1", kind: "Deployment" }],

  /** @param {{ label?: string }} config */
  init(config) {
    label = config.label ?? label;
  },

  onChange(event, deployment) {
    if (deployment.label(label) === undefined) {
      event.report({ rule: "owner-label", result: "fail", message: `no \`${label}\` label` });
    }
  },
});
